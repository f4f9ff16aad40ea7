// Orders a graph's nodes by their edges.
#pragma once

#include <vector>

#include "runtime/graph/graph.h"

namespace graft {

// The live nodes, each after its data and control inputs, and otherwise in the order of their ids. Edges out of a
// NextIteration do not count. Any other cycle is cut where it is met, and `on_cycle` is set to a node of it.
std::vector<NodeId> TopologicalOrder(const Graph& graph, NodeId* on_cycle = nullptr);

}  // namespace graft
