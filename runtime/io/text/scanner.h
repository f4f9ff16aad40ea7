// Takes the words, numbers and strings of Protobuf's text format off the front of a text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace graft {

// It always rests at the start of a token, having passed any spaces and comments.
class Scanner {
 public:
  explicit Scanner(std::string_view text);

  const char* position() const { return next_; }
  bool at_end() const { return next_ == end_; }
  char Peek() const { return at_end() ? '\0' : *next_; }
  bool at_string() const { return Peek() == '"' || Peek() == '\''; }

  bool Accept(char symbol) {
    if (Peek() != symbol) return false;
    ++next_;
    SkipSpace();
    return true;
  }
  // A name or an unsigned number. Empty if something else is next.
  std::string_view Word();
  // Appends the value of one or more adjacent strings. If one is malformed, stops there and says how.
  std::string_view AppendStrings(std::string& out);

  // "LINE:COLUMN", counting from 1.
  std::string Locate(const char* position) const;
  // What stands at `position`, for a message.
  std::string Describe(const char* position) const;

 private:
  void SkipSpace();
  std::string_view AppendString(std::string& out);
  bool AppendEscape(std::string& out);

  const char* start_;
  const char* next_;
  const char* end_;
};

// Decimal, hexadecimal or octal.
std::optional<uint64_t> ParseUnsigned(std::string_view word);
std::optional<double> ParseReal(std::string_view word);

}  // namespace graft
