// Cuts the nodes that differ into small regions, each like one rewrite: a root, and nodes that only it reads.
#pragma once

#include <vector>

#include "authoring/diff/delta.h"

namespace graft::diff {

// Further inputs or links of one node are left out of its region.
inline constexpr size_t kMostShownEdges = 8;

struct Region {
  // Partners, or a node and what replaces it. One is kNoNode where a node is simply removed or added.
  Both<NodeId> roots = {kNoNode, kNoNode};
};

class Regions {
 public:
  explicit Regions(const Delta& delta);

  // Those that only remove or add nodes come last.
  const std::vector<Region>& list() const { return regions_; }
  // Whether the node is a removed or added one that the region spells out. One without inputs is part of every region
  // that reads it.
  bool Contains(const Region& region, int side, NodeId node) const;
  // The indices of the data inputs that a region shows. Of a changed node with many, these are ones that differ.
  std::vector<int> ShownInputs(int side, NodeId node) const;

 private:
  void Claim(int side, NodeId node, int region);
  void ClaimInputs(int side, NodeId node, int region);
  void Distribute(int side);
  bool IsLeaf(int side, NodeId node) const;

  const Delta& delta_;
  std::vector<Region> regions_;
  Both<std::vector<int>> owners_;  // By side and node, an index into `regions_`.
};

}  // namespace graft::diff
