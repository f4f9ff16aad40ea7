// Puts constants in a node's place, keeping its name, device, colocation and place in the order of execution.
#pragma once

#include <span>

#include "runtime/engine/pass_context.h"

namespace graft {

// `values` has one entry for each output; one whose dtype is kInvalid is not replaced. A node with one output becomes
// the Const. Of any other, the consumers move to new ones. Constants that nothing needs any more are erased. Large
// values are taken over from `donor`.
void ReplaceWithConstants(PassContext& context, Graph& graph, NodeId node, std::span<const Constant> values,
                          Arena& donor);

}  // namespace graft
