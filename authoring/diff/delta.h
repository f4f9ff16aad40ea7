// What became of each node of two matched graphs. This compares exactly, and so is what the verdict rests on.
#pragma once

#include <cstdint>
#include <vector>

#include "authoring/diff/match_modules.h"
#include "authoring/diff/match_nodes.h"

namespace graft::diff {

class Delta {
 public:
  Delta(const Matching& matching, const ModuleMatching& modules);

  const Outline& outline(int side) const { return *matching_.outlines[side]; }
  NodeId partner(int side, NodeId node) const { return matching_.partners[side][node]; }

  // A node that is gone is *replaced* if consumers that are otherwise the same now read another node instead. That
  // is one change, and those consumers do not count as changed.
  struct Replacement {
    NodeId consumer = kNoNode;  // The first such consumer, before.
    int index = 0;              // Of its input.
  };
  Replacement replacement(NodeId before) const { return replacements_[before]; }
  // The node's partner, or what replaces it, or kNoNode.
  NodeId Successor(NodeId before) const;

  // It has a partner, with another label, callee or edge.
  bool IsChanged(int side, NodeId node) const;
  bool SameCallees(NodeId before, NodeId after) const;
  // Whether an input before corresponds to an input after.
  bool Corresponds(Tensor before, Tensor after) const { return Follow(before) == after; }
  // The links of a node that its partner lacks.
  std::vector<Tensor> OwnLinks(int side, NodeId node) const;

 private:
  Tensor Follow(Tensor before) const;
  void FindReplacements(NodeId before, NodeId after);
  bool Differ(NodeId before, NodeId after) const;

  const Matching& matching_;
  const ModuleMatching& modules_;
  // These two are by the node before.
  std::vector<Replacement> replacements_;
  std::vector<bool> changed_;
};

}  // namespace graft::diff
