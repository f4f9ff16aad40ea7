// Tells from a file's contents what it holds.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/io/format.h"

namespace graft {

struct Format {
  Container container = Container::kGraphDef;
  Encoding encoding = Encoding::kBinary;
};

// Looks only at the outline, so the file may yet prove truncated or corrupt. For anything that is no model, the error
// says what it is and what to do. `name` helps only with that, for files that have no mark of their own.
absl::StatusOr<Format> Identify(std::string_view bytes, std::string_view name);

bool IsText(std::string_view bytes);

}  // namespace graft
