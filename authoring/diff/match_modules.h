// Pairs the functions of two modules, and the nodes of their top levels and of each pair of bodies.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "authoring/diff/match_nodes.h"
#include "authoring/diff/outline.h"

namespace graft::diff {

class ModuleMatching {
 public:
  // `referenced` are the tensors that each side's MetaGraphDef names.
  ModuleMatching(Both<const Module*> modules, const Both<std::vector<std::string_view>>& referenced);

  // The top levels come first.
  std::span<const Matching> graphs() const { return graphs_; }
  // Null for a function that the other side lacks.
  const Function* Partner(const Function& function) const;
  const Outline& OutlineOf(int side, const Function& function) const { return *outlines_[side][function.body.id()]; }

 private:
  void Fingerprint(int side);
  uint64_t FingerprintOf(int side, const Function& function) const { return fingerprints_[side][function.body.id()]; }
  void Pair(const Function& before, const Function& after);
  void MatchPending();
  void PairCallees(const Matching& matching);
  void PairUncalled();
  template <typename Key>
  void PairByKey(const Both<std::vector<const Function*>>& functions, Key key_of);

  Both<const Module*> modules_;
  Labels labels_;
  // These two are by side, and by the id of a graph.
  Both<std::vector<std::unique_ptr<Outline>>> outlines_;
  Both<std::vector<uint64_t>> fingerprints_;
  absl::flat_hash_map<const Function*, const Function*> partners_;
  std::vector<Both<const Outline*>> pending_;
  std::vector<Matching> graphs_;
};

}  // namespace graft::diff
