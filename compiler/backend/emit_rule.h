// Prints one rule as a C++ function.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runtime/program/program.h"

namespace graft::compiler {

// `op_names` holds the C++ name of each of the program's ops.
std::string EmitRule(const program::Program& program, const program::Rule& rule, std::string_view function_name,
                     std::span<const std::string> op_names);

// The same for an expression whose only slot is the root, which it calls `root`.
std::string EmitExprOfRoot(const program::Program& program, const program::Expr& expr,
                           std::span<const std::string> op_names);

}  // namespace graft::compiler
