#include "compiler/source.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace graft::compiler {

Source::Source(std::string path, std::string_view text)
    : path_(std::move(path)),
      text_(absl::StrReplaceAll(absl::StripPrefix(text, kByteOrderMark), {{"\r\n", "\n"}, {"\r", "\n"}})),
      ascii_(std::ranges::all_of(text_, absl::ascii_isascii)),
      line_starts_{0} {
  for (size_t at = text_.find('\n'); at != std::string::npos; at = text_.find('\n', at + 1)) {
    line_starts_.push_back(at + 1);
  }
}

std::string_view Source::Line(int line) const {
  if (line < 1 || std::cmp_greater(line, line_starts_.size())) return {};
  const size_t end = std::cmp_equal(line, line_starts_.size()) ? text_.size() : line_starts_[line] - 1;
  return std::string_view(text_).substr(line_starts_[line - 1], end - line_starts_[line - 1]);
}

size_t Source::Offset(Location location) const {
  const std::string_view line = Line(location.line);
  size_t at = 0;
  if (ascii_) {
    at = std::min<size_t>(location.column - 1, line.size());
  } else {
    for (int column = 0; at < line.size(); ++at) {
      if (StartsCharacter(line[at]) && ++column == location.column) break;
    }
  }
  return line_starts_[location.line - 1] + at;
}

std::string_view Source::Text(Range range) const {
  const size_t begin = Offset(range.begin);
  return std::string_view(text_).substr(begin, Offset(range.end) - begin);
}

int Source::DocCommentStart(int line) const {
  while (absl::StripLeadingAsciiWhitespace(Line(line - 1)).starts_with("///")) --line;
  return line;
}

}  // namespace graft::compiler
