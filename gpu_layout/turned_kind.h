// The attrs that a node has once it is turned.
#pragma once

#include <span>

#include "gpu_layout/role.h"

namespace graft::layout {

// `roles` are those of one node that turn. An attr that keeps its value is not filled in.
const Kind& TurnedKind(KindTable& kinds, const Kind& kind, std::span<const Role* const> roles, Layout to);

}  // namespace graft::layout
