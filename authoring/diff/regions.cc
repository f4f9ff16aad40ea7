#include "authoring/diff/regions.h"

#include <algorithm>
#include <ranges>

namespace graft::diff {
namespace {

constexpr int kUnclaimed = -1;
constexpr int kShared = -2;
// On each side of a region, besides its root and its leaves.
constexpr int kMostMembers = 7;

}  // namespace

Regions::Regions(const Delta& delta) : delta_(delta) {
  for (const int side : kSides) owners_[side].assign(delta.outline(side).id_limit(), kUnclaimed);
  for (const NodeId node : delta.outline(kBefore).order()) {
    const bool replaced = delta.replacement(node).consumer != kNoNode;
    if (!replaced && !delta.IsChanged(kBefore, node)) continue;
    const int region = static_cast<int>(regions_.size());
    const NodeId successor = delta.Successor(node);
    regions_.push_back({{node, successor}});
    ClaimInputs(kBefore, node, region);
    replaced ? Claim(kAfter, successor, region) : ClaimInputs(kAfter, successor, region);
  }
  for (const int side : kSides) Distribute(side);
}

bool Regions::Contains(const Region& region, int side, NodeId node) const {
  if (delta_.partner(side, node) != kNoNode || (side == kBefore && delta_.Successor(node) != kNoNode)) return false;
  return IsLeaf(side, node) || owners_[side][node] == &region - regions_.data();
}

std::vector<int> Regions::ShownInputs(int side, NodeId node) const {
  const int count = static_cast<int>(delta_.outline(side).inputs(node).size());
  const NodeId partner = delta_.partner(side, node);
  const bool picks = partner != kNoNode && count > static_cast<int>(kMostShownEdges);
  const int other_count = picks ? static_cast<int>(delta_.outline(1 - side).inputs(partner).size()) : 0;
  const auto corresponds = [&](int index, int other_index) {
    if (other_index < 0 || other_index >= other_count) return false;
    const Tensor own = delta_.outline(side).inputs(node)[index];
    const Tensor other = delta_.outline(1 - side).inputs(partner)[other_index];
    return side == kBefore ? delta_.Corresponds(own, other) : delta_.Corresponds(other, own);
  };
  std::vector<int> shown;
  for (int i = 0; i < count && shown.size() < kMostShownEdges; ++i) {
    // Those that follow an input that was put in or taken out line up from the end.
    if (!corresponds(i, i) && !corresponds(i, i + other_count - count)) shown.push_back(i);
  }
  return shown;
}

bool Regions::IsLeaf(int side, NodeId node) const { return delta_.outline(side).inputs(node).empty(); }

void Regions::Claim(int side, NodeId node, int region) {
  int& owner = owners_[side][node];
  owner = owner == kUnclaimed || owner == region ? region : kShared;
}

void Regions::ClaimInputs(int side, NodeId node, int region) {
  for (const int index : ShownInputs(side, node)) {
    const NodeId producer = delta_.outline(side).inputs(node)[index].node;
    // The edge that closes a loop leads to a node that is given out before its consumer is.
    if (!delta_.outline(side).graph().kind(producer).Is(fact::kNextIteration)) Claim(side, producer, region);
  }
}

// Gives each removed or added node to the one region that reads it, or else a region of its own.
void Regions::Distribute(int side) {
  std::vector<int> sizes(regions_.size());
  for (const NodeId node : std::views::reverse(delta_.outline(side).order())) {
    if (delta_.partner(side, node) != kNoNode || (side == kBefore && delta_.Successor(node) != kNoNode)) continue;
    int& owner = owners_[side][node];
    if (owner != kUnclaimed && IsLeaf(side, node)) continue;
    if (owner < 0 || ++sizes[owner] > kMostMembers) {
      owner = static_cast<int>(regions_.size());
      regions_.emplace_back().roots[side] = node;
      sizes.push_back(0);
    }
    ClaimInputs(side, node, owner);
  }
}

}  // namespace graft::diff
