// Hashes of a node's surroundings that ignore names and order. They only suggest partners, and decide no verdict.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "authoring/diff/outline.h"

namespace graft::diff {

// One for each node, by id.
using Fingerprints = std::vector<uint64_t>;

// The same in every run, unlike Abseil's hashes, so that the same files give the same diff.
constexpr uint64_t Mix(uint64_t hash, uint64_t value) {
  hash = ((hash ^ (hash >> 29U)) * 0x9e3779b97f4a7c15U) + value + 1;
  hash = (hash ^ (hash >> 32U)) * 0xd6e8feb86659fd93U;
  return hash ^ (hash >> 32U);
}
constexpr uint64_t MixEdge(uint64_t hash, int index, int32_t port) {
  return Mix(hash, (uint64_t{static_cast<uint32_t>(index)} << 32U) | static_cast<uint32_t>(port));
}

// Each node's label and its callees, whose fingerprints are in `functions` by the ids of their bodies. That may be
// empty.
Fingerprints OfLabels(const Outline& outline, std::span<const uint64_t> functions);
Fingerprints OfOps(const Outline& outline);

// Each of these mixes into a node's seed the seeds of other nodes: all that it depends on, all that depend on it, or
// its direct neighbours.
Fingerprints WithAncestors(const Outline& outline, const Fingerprints& seeds);
Fingerprints WithDescendants(const Outline& outline, const Fingerprints& seeds);
Fingerprints WithNeighbours(const Outline& outline, const Fingerprints& seeds);

}  // namespace graft::diff
