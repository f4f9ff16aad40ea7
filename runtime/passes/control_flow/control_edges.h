// Removes the control edges that order nothing, and the nodes that only pass control edges on.
#pragma once

#include <string_view>

#include "runtime/engine/pass_context.h"

namespace graft {

inline constexpr std::string_view kEdgeRule = "SimplifyControlInputs";
inline constexpr std::string_view kRelayRule = "BypassControlRelay";

// An edge from a node that computes something stays unless another path implies it: that node may fail, and the edge
// may be there to bound memory.
void SimplifyControlEdges(PassContext& context, Graph& graph);

}  // namespace graft
