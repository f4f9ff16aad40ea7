// TensorFlow's oneDNN builds choose a convolution's kernel by whether its filter comes straight from a Const node, and
// the kernels round differently. So only an approximate run may turn what feeds a filter into one.
#pragma once

#include "runtime/graph/graph.h"

namespace graft {

bool FeedsConvolutionFilter(const Graph& graph, NodeId node);

}  // namespace graft
