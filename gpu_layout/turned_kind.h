// The attrs that a node has once it has turned.
#pragma once

#include <span>

#include "gpu_layout/role.h"

namespace graft::layout {

// `roles` are those of the node's that turn. There is at least one.
const Kind& TurnedKind(KindTable& kinds, const Kind& kind, std::span<const Role* const> roles, Layout to,
                       Arena& scratch);

// A list of shapes, each turned where `ranks` is not 0. One of another rank than that becomes unknown.
Value TurnedShapes(Value shapes, std::span<const int> ranks, Layout to, Arena& arena);

}  // namespace graft::layout
