// Keeps a node's place in the order of execution, and in its branch or loop, when it loses a data input.
#pragma once

#include <span>
#include <vector>

#include "runtime/graph/module.h"

namespace graft {

// A node to take a control edge from, such that the consumer waits for `tensor` and is dead whenever it is. That is
// the producer, or for a data output of a Switch an Identity of it, which is added if there is none but `replaced`,
// the node that is being rewritten.
NodeId AnchorOf(Module& module, Graph& graph, Tensor tensor, NodeId replaced);
// Adds the anchors of `waits` to `controls`, and leaves those sorted and distinct.
void AddAnchors(Module& module, Graph& graph, std::span<const Tensor> waits, NodeId replaced,
                std::vector<NodeId>& controls);
// Whether the node is a new Identity of a Switch that serves only as an anchor. To rewrite it could take another.
bool IsAddedAnchor(const Graph& graph, NodeId node);

}  // namespace graft
