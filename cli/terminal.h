// Writes for people: in colour only on a terminal, and with no text from a file able to control that terminal.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

namespace graft::cli {

enum class Style { kBold, kFaint, kRed, kGreen, kYellow };

// `text`, in that style if the stream is a terminal and NO_COLOR is not set.
std::string Styled(std::FILE* stream, Style style, std::string_view text);

// A name from a graph, with control characters spelled as \xNN.
std::string Printable(std::string_view name);
// The same for a line that may quote a rule file. Tabs stay.
std::string PrintableLine(std::string_view line);
// The same for a message that may hold such names. Line breaks and tabs stay.
std::string PrintableLines(std::string_view text);

// Writes "error: MESSAGE" as a line on standard error.
void PrintError(std::string_view message);

// Once it has lived for a second, keeps one line on standard error that says what is being done and for how long, and
// erases it at the end. It does so only on a terminal. Safe from several threads; have one at a time.
class Progress {
 public:
  explicit Progress(std::string_view activity);
  ~Progress();

  // Shown as "activity", or with a total as "activity (done of total)".
  void Update(std::string_view activity, int64_t done = 0, int64_t total = 0);
  // While it lives, write all other output through this, in whole lines, so that the two do not mix.
  void Print(std::FILE* stream, std::string_view text);

 private:
  class Line;

  std::unique_ptr<Line> line_;  // Null if there is no terminal.
};

}  // namespace graft::cli
