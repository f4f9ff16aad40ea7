#include "authoring/diff/match_nodes.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "authoring/diff/fingerprints.h"

namespace graft::diff {
namespace {

using Keys = Both<Fingerprints>;

// What to do where several nodes of each side are equally good partners.
enum class Ties : uint8_t { kLeave, kBreak };

template <typename Hash>
Keys ForBoth(Both<const Outline*> outlines, const Keys& seeds, Hash hash) {
  return {hash(*outlines[kBefore], seeds[kBefore]), hash(*outlines[kAfter], seeds[kAfter])};
}

// All the likenesses by which nodes are paired, from the strictest to the loosest.
struct Likenesses {
  Likenesses(Both<const Outline*> outlines, Both<std::span<const uint64_t>> functions) {
    Keys seeds;
    for (const int side : kSides) {
      seeds[side] = OfLabels(*outlines[side], functions[side]);
      label[side] = OfLabels(*outlines[side], {});
      op[side] = OfOps(*outlines[side]);
      place[side] = op[side];
      for (const NodeId node : outlines[side]->order()) {
        if (!outlines[side]->inputs(node).empty()) place[side][node] = 0;
      }
    }
    ancestors = ForBoth(outlines, seeds, WithAncestors);
    descendants = ForBoth(outlines, seeds, WithDescendants);
    whole = ForBoth(outlines, ForBoth(outlines, ancestors, WithDescendants), WithAncestors);
    nearby = ForBoth(outlines, ForBoth(outlines, label, WithNeighbours), WithNeighbours);
  }

  Keys whole, ancestors, descendants, nearby, label, op;
  Keys place;  // Alike for all nodes that have inputs, so that only their edges tell them apart.
};

class Matcher {
 public:
  // Starts with what is never in doubt: an input or output that keeps its name, and a function's results.
  explicit Matcher(Both<const Outline*> outlines) : matching_{outlines} {
    for (const int side : kSides) matching_.partners[side].assign(outline(side).id_limit(), kNoNode);
    for (const NodeId node : outline(kBefore).order()) {
      const Endpoint endpoint = outline(kBefore).endpoint(node);
      const NodeId namesake = endpoint == Endpoint::kNone ? kNoNode : Namesake(node);
      if (namesake != kNoNode && outline(kAfter).endpoint(namesake) == endpoint) Pair(node, namesake);
    }
    const Function* before = outline(kBefore).module().FunctionOf(outline(kBefore).graph());
    const Function* after = outline(kAfter).module().FunctionOf(outline(kAfter).graph());
    if (before == nullptr || after == nullptr) return;
    for (size_t i = 0; i < std::min(before->results.size(), after->results.size()); ++i) {
      Pair(before->results[i], after->results[i]);
    }
  }

  void PairNamesakes() {
    for (const NodeId node : outline(kBefore).order()) {
      if (const NodeId namesake = Namesake(node); namesake != kNoNode) Pair(node, namesake);
    }
  }

  void PairLookalikes(const Likenesses& alike) {
    PairAnywhere(alike.whole, Ties::kBreak);
    Spread(alike.whole, Ties::kBreak);
    for (const Keys* keys : {&alike.ancestors, &alike.descendants, &alike.nearby}) {
      PairAnywhere(*keys, Ties::kLeave);
      Spread(*keys, Ties::kLeave);
    }
    Spread(alike.label, Ties::kLeave);
  }

  void PairLeftovers(const Likenesses& alike) {
    Spread(alike.op, Ties::kLeave);
    for (const Keys* keys : {&alike.ancestors, &alike.descendants, &alike.label}) Spread(*keys, Ties::kBreak);
  }

  // Without names, this is how a node that became another op is found.
  void PairByPlace(const Likenesses& alike) { Spread(alike.place, Ties::kLeave); }

  // How many nodes, over both sides, have no partner with the same label and edges.
  int64_t Cost() const {
    int64_t cost = std::ssize(outline(kBefore).order()) + std::ssize(outline(kAfter).order());
    std::vector<Tensor> edges;
    for (const auto [before, after] : pairs_) {
      if (outline(kBefore).label(before) != outline(kAfter).label(after)) continue;
      edges.clear();
      for (const Tensor edge : outline(kBefore).edges(before)) {
        edges.push_back({matching_.partners[kBefore][edge.node], edge.port});
      }
      std::ranges::sort(std::span(edges).subspan(outline(kBefore).inputs(before).size()));
      if (std::ranges::equal(edges, outline(kAfter).edges(after))) cost -= 2;
    }
    return cost;
  }

  Matching Release() { return std::move(matching_); }

 private:
  struct Candidate {
    uint64_t key;
    int side;
    NodeId node;

    friend auto operator<=>(const Candidate&, const Candidate&) = default;
  };
  // Each side's nodes, by falling id.
  using Tie = Both<std::vector<NodeId>>;

  const Outline& outline(int side) const { return *matching_.outlines[side]; }
  bool IsFree(int side, NodeId node) const { return matching_.partners[side][node] == kNoNode; }
  bool IsDone() const {
    return pairs_.size() == std::min(outline(kBefore).order().size(), outline(kAfter).order().size());
  }

  NodeId Namesake(NodeId before) const {
    const Graph& graph = outline(kBefore).graph();
    return graph.Has(before, flag::kResult) ? kNoNode : outline(kAfter).graph().Find(graph.name(before));
  }

  void Pair(NodeId before, NodeId after) {
    if (!IsFree(kBefore, before) || !IsFree(kAfter, after)) return;
    matching_.partners[kBefore][before] = after;
    matching_.partners[kAfter][after] = before;
    pairs_.push_back({before, after});
  }

  void PairAnywhere(const Keys& keys, Ties ties) {
    if (IsDone()) return;
    for (const int side : kSides) {
      for (const NodeId node : outline(side).order()) Offer(keys[side][node], side, node);
    }
    PairCandidates(ties);
  }

  // Pairs the like neighbours of pairs, until there are no more. A tie is broken only when nothing else is left, and
  // the latest first, so that all that follows from one choice is known before the next is made.
  void Spread(const Keys& keys, Ties ties) {
    for (size_t next = 0; !IsDone() && (next < pairs_.size() || BreakTie()); ++next) {
      for (const int side : kSides) {
        const NodeId node = pairs_[next][side];
        int index = 0;
        for (const Tensor edge : outline(side).edges(node)) {
          Offer(MixEdge(keys[side][edge.node], edge.port < 0 ? -1 : index++, edge.port), side, edge.node);
        }
        for (const Use use : outline(side).uses(node)) {
          Offer(~MixEdge(keys[side][use.consumer], use.index, use.port), side, use.consumer);
        }
      }
      PairCandidates(ties);
    }
  }

  void Offer(uint64_t key, int side, NodeId node) {
    if (IsFree(side, node)) candidates_.push_back({key, side, node});
  }

  void PairCandidates(Ties ties) {
    std::ranges::sort(candidates_);
    for (auto first = candidates_.begin(), last = first; first != candidates_.end(); first = last) {
      last = std::find_if(first, candidates_.end(), [&](const Candidate& other) { return other.key != first->key; });
      if (first->side == last[-1].side) continue;
      if (last - first == 2) {
        Pair(first->node, last[-1].node);
      } else if (ties == Ties::kBreak) {
        Tie& tie = ties_.emplace_back();
        for (const Candidate& each : std::views::reverse(std::span(first, last))) tie[each.side].push_back(each.node);
      }
    }
    candidates_.clear();
  }

  // Makes one pair, or returns false.
  bool BreakTie() {
    for (; !ties_.empty(); ties_.pop_back()) {
      Tie& tie = ties_.back();
      for (const int side : kSides) {
        while (!tie[side].empty() && !IsFree(side, tie[side].back())) tie[side].pop_back();
      }
      if (tie[kBefore].empty() || tie[kAfter].empty()) continue;
      const NodeId namesake = Namesake(tie[kBefore].back());
      const bool by_name =
          std::ranges::binary_search(tie[kAfter], namesake, std::greater()) && IsFree(kAfter, namesake);
      Pair(tie[kBefore].back(), by_name ? namesake : tie[kAfter].back());
      return true;
    }
    return false;
  }

  Matching matching_;
  std::vector<Both<NodeId>> pairs_;
  std::vector<Candidate> candidates_;
  std::vector<Tie> ties_;
};

}  // namespace

// An optimizer keeps the meaning of a name, but a second export of a model may number its nodes anew. So this tries
// both readings, and trusts the names unless structure explains the change much better.
Matching MatchNodes(Both<const Outline*> outlines, Both<std::span<const uint64_t>> functions) {
  Matcher by_name(outlines);
  by_name.PairNamesakes();
  if (by_name.Cost() == 0) return by_name.Release();
  const Likenesses alike(outlines, functions);
  by_name.PairLookalikes(alike);
  by_name.PairLeftovers(alike);

  Matcher by_structure(outlines);
  by_structure.PairLookalikes(alike);
  by_structure.PairLeftovers(alike);
  by_structure.PairByPlace(alike);
  return 3 * by_structure.Cost() < 2 * by_name.Cost() ? by_structure.Release() : by_name.Release();
}

}  // namespace graft::diff
