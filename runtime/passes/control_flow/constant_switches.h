// Resolves V1 conditions whose predicate is a constant.
#pragma once

#include <span>
#include <string_view>

#include "runtime/engine/pass_context.h"

namespace graft {

inline constexpr std::string_view kSwitchRule = "BypassConstantSwitch";
inline constexpr std::string_view kMergeRule = "DropDeadMergeInput";

// Leads the live branch round its Switch nodes, and cuts the dead one off at its Merge nodes. The dead branch is left
// for `prune`, so a node of it that must keep its name stays as dead as it was.
void ResolveConstantSwitches(PassContext& context, std::span<Graph* const> graphs);

}  // namespace graft
