#include "runtime/engine/filters.h"

#include "schema/op_ids.h"

namespace graft {

bool FeedsConvolutionFilter(const Graph& graph, NodeId node) {
  if (!IsFloating(graph.kind(node).first_output_type)) return false;
  for (const Use use : graph.uses(node)) {
    const OpId op = graph.op(use.consumer);
    const bool convolves = op == op::kConv2D || op == op::kConv3D || op == op::kDepthwiseConv2dNative;
    if (convolves && use.index == 1) return true;
  }
  return false;
}

}  // namespace graft
