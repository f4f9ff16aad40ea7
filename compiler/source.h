// The text of a rule file, addressed by line and column.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/syntax.h"

namespace graft::compiler {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

class Source {
 public:
  // Drops a byte-order mark, and makes every line end a newline.
  Source(std::string path, std::string_view text);

  const std::string& path() const { return path_; }
  const std::string& text() const { return text_; }
  // Without its newline. Empty if there is no such line.
  std::string_view Line(int line) const;
  std::string_view Text(Range range) const;
  // The first of the lines just above `line` that start with "///", or else `line`.
  int DocCommentStart(int line) const;

  syntax::File syntax;

 private:
  size_t Offset(Location location) const;

  std::string path_;
  std::string text_;
  bool ascii_;
  std::vector<size_t> line_starts_;
};

// Whether the byte is the first of a UTF-8 character.
constexpr bool StartsCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

}  // namespace graft::compiler
