// Lays a rule file out in the one canonical way. Only white space and trailing commas change.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/diagnostic.h"

namespace graft::format {

struct Formatted {
  // With the byte-order mark, if there was one, and the kind of line end that the first line had.
  std::optional<std::string> text;
  // Why there is no text. Only syntax counts: imports are not read, and names are not looked up.
  std::vector<compiler::Diagnostic> errors;
};

// `path` only names the file in errors.
Formatted Format(const std::string& path, std::string_view text);

}  // namespace graft::format
