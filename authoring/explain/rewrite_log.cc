#include "authoring/explain/rewrite_log.h"

#include <algorithm>

namespace graft::explain {

RewriteLog::Entry RewriteLog::Add(std::string_view rule, std::string_view pass, const Graph& graph, NodeId node) {
  constexpr size_t kMaxUpstream = 32;
  BlameForRemovals();
  const bool repeats = !entries_.empty() && entries_.back().rule == rule;
  entries_.push_back({size() + 1, repeats ? entries_.back().rule : std::string_view(*rules_.emplace(rule).first), pass,
                      &graph, node, node == kNoNode ? OpId() : graph.op(node)});
  if (node == kNoNode) return entries_.back();
  Blame(graph, node);
  upstream_.push_back(node);
  for (size_t next = 0; next < upstream_.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows.
    for (const Tensor input : graph.inputs(upstream_[next])) {
      if (upstream_.size() == kMaxUpstream) return entries_.back();
      upstream_.push_back(input.node);
    }
  }
  return entries_.back();
}

void RewriteLog::BlameForRemovals() {
  for (const NodeId node : upstream_) {
    if (!entries_.back().graph->alive(node)) Blame(*entries_.back().graph, node);
  }
  upstream_.clear();
}

void RewriteLog::Blame(const Graph& graph, NodeId node) {
  std::vector<int64_t>& first = first_change_[&graph];
  if (node >= std::ssize(first)) first.resize(graph.id_limit());
  if (first[node] == 0) first[node] = size();
}

std::optional<RewriteLog::Entry> RewriteLog::FirstToChange(const Graph& graph, std::span<const NodeId> nodes) {
  BlameForRemovals();
  const std::vector<int64_t>& first = first_change_[&graph];
  int64_t earliest = INT64_MAX;
  for (const NodeId node : nodes) {
    if (node >= 0 && node < std::ssize(first) && first[node] != 0) earliest = std::min(earliest, first[node]);
  }
  return earliest == INT64_MAX ? std::nullopt : std::optional(entries_[earliest - 1]);
}

void RewriteLog::Restart() {
  upstream_.clear();
  for (auto& [graph, first] : first_change_) std::ranges::fill(first, 0);
}

}  // namespace graft::explain
