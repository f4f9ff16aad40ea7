// Carries out a plan: turns its nodes in place, and puts adapters where the two layouts meet.
#pragma once

#include "gpu_layout/plan.h"
#include "runtime/engine/pass_context.h"

namespace graft::layout {

// The shapes that the plan saw must not have been reset, and are stale afterwards. So all graphs of a module are
// planned before any is converted.
void Convert(PassContext& context, Graph& graph, const Plan& plan);

}  // namespace graft::layout
