// Finds the constant behind a tensor.
#pragma once

#include "runtime/graph/graph.h"
#include "schema/value.h"

namespace graft {

// The value of a Const node's kind. Null for any other kind, and for a value that Graft cannot read.
const Constant* ConstantOf(const Kind& kind);

// The Const node that `tensor` is, or is a chain of Identity nodes of, none of them fed. Else kNoNode.
NodeId FindConstNode(const Graph& graph, Tensor tensor);

// The value of that node, or null.
const Constant* FindConstant(const Graph& graph, Tensor tensor);

}  // namespace graft
