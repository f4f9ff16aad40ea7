// Reads the OpLists that rule files import, and what an OpSchema leaves out of an OpDef.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace graft::compiler {

// Serializes an OpList in Protobuf's text format. An error starts with "line:column: ".
absl::StatusOr<std::string> SerializeOpListText(std::string_view text);

struct Deprecation {
  int version;  // The first GraphDef producer version that lacks the op.
  std::string explanation;
};

std::optional<Deprecation> DeprecationOf(std::string_view serialized_op_def);

}  // namespace graft::compiler
