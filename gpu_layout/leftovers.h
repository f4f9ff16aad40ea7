// Tells the user which kernels stay in the other layout, and why.
#pragma once

#include <deque>

#include "gpu_layout/plan.h"

namespace graft::layout {

// For `graft explain`: each node of the plan that does not turn.
void ExplainWhatStays(PassContext& context, PassContext::RuleId rule, const Plan& plan, const Goal& goal);

// For the summary: a line for each reason why a kernel cannot turn, with the first few of their names.
void NoteRefusals(PassContext& context, const std::deque<Plan>& plans, Layout to);

}  // namespace graft::layout
