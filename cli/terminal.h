// Writes for people: in colour only on a terminal, and with no text from a file able to control that terminal.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace graft::cli {

enum class Style { kBold, kFaint, kRed, kGreen, kYellow };

// Whether the stream is a terminal, and NO_COLOR is not set.
bool UseColor(std::FILE* stream);
// `text`, in that style if UseColor(stream).
std::string Styled(std::FILE* stream, Style style, std::string_view text);

// A name from a graph, with control characters spelled as \xNN.
std::string Printable(std::string_view name);
// The same for a message that may hold such names. Line breaks and tabs stay.
std::string PrintableLines(std::string_view text);

// Writes "error: MESSAGE" as a line on standard error.
void PrintError(std::string_view message);

}  // namespace graft::cli
