// Carries out a plan for one graph: turns its nodes in place, and puts adapters where the two layouts meet.
#pragma once

#include "gpu_layout/plan.h"
#include "runtime/engine/pass_context.h"

namespace graft::layout {

// `graph` is the instance's, or a copy of that with the same node ids.
void Convert(PassContext& context, Graph& graph, const Plan& plan, const Instance& instance);

}  // namespace graft::layout
