// What the compiler says about a rule file, and how that is shown.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace graft::compiler {

// Both count from 1, and a column counts characters. Line 0 stands for the file as a whole.
struct Location {
  int line = 0;
  int column = 0;

  friend auto operator<=>(Location, Location) = default;
};

// Up to, and not including, `end`.
struct Range {
  Location begin;
  Location end;
};

enum class Severity : uint8_t { kWarning, kError };

struct Diagnostic {
  Severity severity = Severity::kError;
  std::string file;
  Range range;
  std::string message;
  std::vector<std::string> notes;
  std::string source_line;  // The line on which `range` begins.
};

// For each: "file:line:column: error: message", the source line, a caret and the notes. Ends in a newline.
std::string Render(std::span<const Diagnostic> diagnostics);

}  // namespace graft::compiler
