// Decides which node of one graph corresponds to which of another. A poor choice makes the diff longer, never wrong.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "authoring/diff/outline.h"

namespace graft::diff {

struct Matching {
  Both<const Outline*> outlines;
  Both<std::vector<NodeId>> partners;  // By side and node. kNoNode for a node that the other side lacks.
};

// `functions` holds the fingerprints of each side's functions, by the ids of their bodies.
Matching MatchNodes(Both<const Outline*> outlines, Both<std::span<const uint64_t>> functions);

}  // namespace graft::diff
