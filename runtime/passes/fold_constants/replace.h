// Puts constants in a node's place, keeping its name, device, colocation and place in the order of execution.
#pragma once

#include <span>
#include <vector>

#include "runtime/engine/pass_context.h"

namespace graft {

// What a constant must wait for, so as to run when, and only when, `node` did. False if no control edge can say that.
bool FindWaits(PassContext& context, const Graph& graph, NodeId node, std::vector<Tensor>& waits);

// `values` has one entry for each output; one whose dtype is kInvalid is not replaced. A node with one output becomes
// the Const. Of any other, the consumers move to new ones. Constants that nothing needs any more are erased. Large
// values are taken over from `donor`.
void ReplaceWithConstants(PassContext& context, Graph& graph, NodeId node, std::span<const Constant> values,
                          std::span<const Tensor> waits, Arena& donor);

}  // namespace graft
