#include "authoring/diff/delta.h"

#include <algorithm>
#include <functional>

#include "schema/op_ids.h"

namespace graft::diff {

Delta::Delta(const Matching& matching, const ModuleMatching& modules)
    : matching_(matching),
      modules_(modules),
      replacements_(outline(kBefore).id_limit()),
      changed_(outline(kBefore).id_limit()) {
  for (const NodeId node : outline(kBefore).order()) {
    if (partner(kBefore, node) != kNoNode) FindReplacements(node, partner(kBefore, node));
  }
  for (const NodeId node : outline(kBefore).order()) {
    changed_[node] = partner(kBefore, node) != kNoNode && Differ(node, partner(kBefore, node));
  }
}

NodeId Delta::Successor(NodeId before) const { return Follow({before, kControlPort}).node; }

bool Delta::IsChanged(int side, NodeId node) const {
  return partner(side, node) != kNoNode && changed_[side == kBefore ? node : partner(side, node)];
}

bool Delta::SameCallees(NodeId before, NodeId after) const {
  return std::ranges::equal(outline(kBefore).kind(before).callees, outline(kAfter).kind(after).callees, {},
                            [&](const Function* callee) { return modules_.Partner(*callee); });
}

std::vector<Tensor> Delta::OwnLinks(int side, NodeId node) const {
  const std::span<const Tensor> before = outline(kBefore).links(side == kBefore ? node : partner(side, node));
  const std::span<const Tensor> after = outline(kAfter).links(side == kAfter ? node : partner(side, node));
  std::vector<Tensor> own;
  if (side == kBefore) {
    std::ranges::copy_if(before, std::back_inserter(own),
                         [&](Tensor link) { return !std::ranges::binary_search(after, Follow(link)); });
    return own;
  }
  std::vector<Tensor> followed;
  std::ranges::transform(before, std::back_inserter(followed), [&](Tensor link) { return Follow(link); });
  std::ranges::sort(followed);
  std::ranges::set_difference(after, followed, std::back_inserter(own));
  return own;
}

Tensor Delta::Follow(Tensor before) const {
  const auto [consumer, index] = replacements_[before.node];
  if (consumer == kNoNode) return {partner(kBefore, before.node), before.port};
  const Tensor from = outline(kBefore).inputs(consumer)[index];
  const Tensor to = outline(kAfter).inputs(partner(kBefore, consumer))[index];
  if (before.port == from.port) return to;
  return before.port < 0 || from.port == to.port ? Tensor{to.node, before.port} : Tensor();
}

// Either all of a consumer's new inputs are put down to replacements, or none: in Transpose(Transpose(x, p), q) =>
// Transpose(x, r), it is not true that x replaces the inner Transpose.
void Delta::FindReplacements(NodeId before, NodeId after) {
  const std::span<const Tensor> olds = outline(kBefore).inputs(before);
  const std::span<const Tensor> news = outline(kAfter).inputs(after);
  if (outline(kBefore).label(before) != outline(kAfter).label(after) || olds.size() != news.size()) return;
  std::vector<int> differing;
  bool reads_added_node = false;
  for (int i = 0; i < std::ssize(olds); ++i) {
    if (Corresponds(olds[i], news[i])) continue;
    const bool is_other_constant = outline(kBefore).graph().op(olds[i].node) == op::kConst &&
                                   outline(kBefore).kind(olds[i].node).id != outline(kAfter).kind(news[i].node).id;
    if (Successor(olds[i].node) != kNoNode || is_other_constant) return;
    reads_added_node |= partner(kAfter, news[i].node) == kNoNode;
    differing.push_back(i);
  }
  if (reads_added_node && differing.size() > 1) return;
  for (const int index : differing) replacements_[olds[index].node] = {before, index};
}

bool Delta::Differ(NodeId before, NodeId after) const {
  return outline(kBefore).label(before) != outline(kAfter).label(after) || !SameCallees(before, after) ||
         !std::ranges::equal(outline(kBefore).inputs(before), outline(kAfter).inputs(after),
                             std::bind_front(&Delta::Corresponds, this)) ||
         !OwnLinks(kBefore, before).empty() || !OwnLinks(kAfter, after).empty();
}

}  // namespace graft::diff
