#include "runtime/analysis/constants.h"

#include "schema/op_ids.h"

namespace graft {

const Constant* ConstantOf(const Kind& kind) {
  if (kind.op != op::kConst || !kind.regular) return nullptr;
  constexpr int kValueAttr = 0;
  const Constant& constant = kind.attr_at(kValueAttr).constant();
  return constant.dtype == kind.first_output_type ? &constant : nullptr;
}

NodeId FindConstNode(const Graph& graph, Tensor tensor) {
  // Looking further would make a long chain quadratic, and `cleanup` shortens such chains anyway.
  constexpr int kMaxIdentities = 32;
  for (int step = 0; step <= kMaxIdentities && tensor.port == 0 && !graph.Has(tensor.node, flag::kFed); ++step) {
    if (graph.op(tensor.node) == op::kConst) return tensor.node;
    if (graph.op(tensor.node) != op::kIdentity || graph.num_inputs(tensor.node) != 1 ||
        graph.kind(tensor.node).Is(fact::kGradientMarker)) {
      break;
    }
    tensor = graph.input(tensor.node, 0);
  }
  return kNoNode;
}

const Constant* FindConstant(const Graph& graph, Tensor tensor) {
  const NodeId node = FindConstNode(graph, tensor);
  return node == kNoNode ? nullptr : ConstantOf(graph.kind(node));
}

}  // namespace graft
