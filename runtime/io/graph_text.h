// Converts between a module and a GraphDef in text format, for graphs that are written into tests and examples.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/graph/module.h"

namespace graft {

// The module does not point into `text`. No node is flagged kKept or kFed.
absl::StatusOr<std::unique_ptr<Module>> ModuleFromText(std::string_view text);

std::string ModuleToText(const Module& module);

}  // namespace graft
