#include "compiler/diagnostic.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "compiler/source.h"

namespace graft::compiler {
namespace {

// The source line and, under it, a mark along the range. Tabs are copied, so the two line up at any tab width.
std::string Excerpt(const Diagnostic& diagnostic) {
  const Range& range = diagnostic.range;
  std::string line;
  std::string marks;
  int column = 0;
  for (const char byte : diagnostic.source_line) {
    line += byte != '\t' && absl::ascii_iscntrl(byte) ? '?' : byte;
    if (!StartsCharacter(byte)) continue;
    if (++column < range.begin.column) {
      marks += byte == '\t' ? '\t' : ' ';
    } else if (column == range.begin.column) {
      marks += '^';
    } else if (range.end.line > range.begin.line || column < range.end.column) {
      marks += '~';
    }
  }
  if (column < range.begin.column) marks += '^';
  return absl::StrCat("  ", line, "\n  ", marks, "\n");
}

}  // namespace

std::string Render(std::span<const Diagnostic> diagnostics) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) {
    const Location& at = diagnostic.range.begin;
    text += diagnostic.file;
    if (at.line != 0) absl::StrAppend(&text, ":", at.line, ":", at.column);
    absl::StrAppend(&text, diagnostic.severity == Severity::kError ? ": error: " : ": warning: ", diagnostic.message,
                    "\n");
    if (!diagnostic.source_line.empty()) text += Excerpt(diagnostic);
    for (const std::string& note : diagnostic.notes) absl::StrAppend(&text, "  note: ", note, "\n");
  }
  return text;
}

}  // namespace graft::compiler
