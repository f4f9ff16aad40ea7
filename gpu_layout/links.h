// States what one graph of a call tree costs: a transpose wherever a tensor's producer and readers disagree.
#pragma once

#include "gpu_layout/plan.h"

namespace graft::layout {

// Costs are in picoseconds.
inline constexpr double kCostPerMicrosecond = 1e6;

// The cost of something that takes so long each time the node runs.
Cost CostAt(const Instance& instance, NodeId node, double microseconds);

// Also ties what must turn together, such as a call's operands and the arguments of its functions.
void AddLinks(const Instance& instance, const Goal& goal, Assignment& assignment);

}  // namespace graft::layout
