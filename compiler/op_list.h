// Reads the OpLists that rule files import.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace graft::compiler {

// Serializes an OpList in Protobuf's text format. An error starts with "line:column: ".
absl::StatusOr<std::string> SerializeOpListText(std::string_view text);

}  // namespace graft::compiler
