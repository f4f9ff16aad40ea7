// Runs a lowered rule file without compiling it to C++.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/engine/matcher.h"
#include "runtime/engine/pass_registry.h"
#include "runtime/program/program.h"

namespace graft {

// Creating the pass fails if this binary lacks an extern that the program declares.
PassDefinition InterpretedPass(std::shared_ptr<const program::Program> program);

// Runs kLet and kEach steps outside any match, then adds the nodes that `results` need to `graph`, as a `test`
// block does to make its graphs. `slots` has room for all slots, and holds the values of those already set.
absl::StatusOr<std::vector<Tensor>> BuildGraph(const program::Program& program, std::span<const program::Step> steps,
                                               std::span<const program::Expr> results, std::span<Value> slots,
                                               Module& module, Graph& graph);

}  // namespace graft
