#include "authoring/diff/outline.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "runtime/graph/order.h"
#include "runtime/io/tensor_name.h"

namespace graft::diff {

Outline::Outline(const Module& module, const Graph& graph, Labels& labels, std::span<const std::string_view> referenced)
    : module_(module), graph_(graph), order_(TopologicalOrder(graph)), nodes_(graph.id_limit()) {
  edges_.reserve(graph.num_edges());
  for (const NodeId node : order_) AddNode(node, labels);
  IndexUses();
  if (&graph == &module.graph()) MarkEndpoints(referenced);
}

void Outline::AddNode(NodeId node, Labels& labels) {
  const size_t first_edge = edges_.size();
  for (Tensor edge : graph_.all_inputs(node)) {
    if (edge.port >= kFirstSpelledPort) {
      const uint32_t spelling = labels.OfText(module_.values()[edge.port - kFirstSpelledPort].text());
      edge.port = kFirstSpelledPort + static_cast<int32_t>(spelling);
    }
    edges_.push_back(edge);
  }
  std::string rest;
  for (const std::string_view name : ColocationTargets(graph_.kind(node))) {
    const NodeId target = graph_.Find(name);
    if (target == kNoNode) {
      absl::StrAppend(&rest, "@", labels.OfText(name));
    } else if (target != node) {
      edges_.push_back({target, kColocationPort});
    }
  }
  const auto links = std::span(edges_).subspan(first_edge + graph_.num_inputs(node));
  std::ranges::sort(links);
  edges_.resize(edges_.size() - std::ranges::unique(links).size());

  if (graph_.Has(node, flag::kControlOutput)) rest += '^';
  if (graph_.device(node) != kEmptyString) {
    absl::StrAppend(&rest, "/", labels.OfText(module_.values()[graph_.device(node)].text()));
  }
  if (const std::string fields = OtherFields(graph_, node); !fields.empty()) absl::StrAppend(&rest, "+", fields);
  const KindLabel& kind = labels.Of(module_, graph_.kind(node));
  nodes_[node] = {.kind = &kind,
                  .label = (uint64_t{kind.id} << 32U) | (rest.empty() ? 0 : labels.OfText(rest) + 1),
                  .first_edge = static_cast<int>(first_edge),
                  .num_edges = static_cast<int>(edges_.size() - first_edge)};
}

void Outline::IndexUses() {
  use_starts_.resize(nodes_.size() + 1);
  for (const Tensor edge : edges_) ++use_starts_[edge.node];
  std::partial_sum(use_starts_.begin(), use_starts_.end(), use_starts_.begin());
  uses_.resize(edges_.size());
  for (const NodeId node : order_) {
    int index = 0;
    for (const Tensor edge : edges(node)) {
      uses_[--use_starts_[edge.node]] = {node, edge.port < 0 ? -1 : index++, edge.port};
    }
  }
}

void Outline::MarkEndpoints(std::span<const std::string_view> referenced) {
  for (const std::string_view name : referenced) {
    const NodeId node = graph_.Find(ParseTensorName(name).node);
    if (node != kNoNode) nodes_[node].endpoint = Endpoint::kOutput;
  }
  for (const NodeId node : order_) {
    const Kind& kind = graph_.kind(node);
    // State that has no shared name goes by its node's.
    const bool is_named_state = kind.Is(fact::kVariable) && Identical(kind.attr("shared_name"), Value::String(""));
    if (kind.Is(fact::kFeedable) || is_named_state) {
      nodes_[node].endpoint = Endpoint::kInput;
    } else if (!graph_.has_uses(node)) {
      nodes_[node].endpoint = Endpoint::kOutput;
    }
  }
}

}  // namespace graft::diff
