// Remembers the rewrites of a run, and which of them first changed each node.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_set.h"
#include "runtime/graph/module.h"

namespace graft::explain {

class RewriteLog {
 public:
  struct Entry {
    int64_t number = 0;  // As --trace counts.
    std::string_view rule;
    std::string_view pass;
    const Graph* graph = nullptr;
    NodeId node = kNoNode;
    OpId op = 0;  // Before the rewrite.
  };

  // To be called just before the rewrite is made. `pass` must outlive the log.
  Entry Add(std::string_view rule, std::string_view pass, const Graph& graph, NodeId node);
  // The first rewrite since Restart that was made at one of these nodes, or removed one.
  std::optional<Entry> FirstToChange(const Graph& graph, std::span<const NodeId> nodes);
  void Restart();

  int64_t size() const { return std::ssize(entries_); }

 private:
  void BlameForRemovals();
  void Blame(const Graph& graph, NodeId node);

  absl::node_hash_set<std::string> rules_;
  std::vector<Entry> entries_;
  absl::flat_hash_map<const Graph*, std::vector<int64_t>> first_change_;  // By node: an entry's number, or 0.
  std::vector<NodeId> upstream_;  // Of the last rewrite, which may have removed them.
};

}  // namespace graft::explain
