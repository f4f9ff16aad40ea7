// Follows one rule through a real run of a pipeline. It only listens, so the run does what `graft optimize` does.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_set.h"
#include "authoring/explain/history.h"

namespace graft::explain {

// A node, such that another run on the same input can find it, even before it is made.
struct NodeAddress {
  const Module* module = nullptr;
  std::string function;  // Empty at the top level.
  NodeId node = kNoNode;
};

struct Subject {
  std::vector<std::string> rules;  // One, or all of a hand-written pass.
  std::string pass;
  std::string host;                   // The pass that runs that one within itself, if any.
  const SourcedRule* rule = nullptr;  // Null for a hand-written pass.
};

// A rule of a rule file is tried at every likely node of the input, again after each pass that changes anything, and
// wherever a rule of its own pass is about to fire. A hand-written pass gives its own reasons.
class Watcher {
 public:
  // Adds its listeners to `settings`, after any that are there. With no `focus`, all nodes are of interest.
  Watcher(const Subject& subject, std::vector<NodeAddress> focus, RunSettings& settings);

  // To be called after the run.
  Findings Finish(std::span<Module* const> modules, size_t max_firings);

 private:
  void BeforePass(std::string_view pass, Module& module);
  void OnRewrite(std::string_view rule, const Graph& graph, NodeId node);
  void OnDecline(const Miss& miss);

  void SetModule(Module& module);
  void CatchUp();
  void LocateFocus();
  void Look(Graph& graph, NodeId node);
  Fault Describe(Attempt& attempt, bool in_focus);
  void NoteChange(NodeHistory& history);
  NodeHistory& HistoryAt(const Graph& graph, NodeId node);
  bool IsFocus(const Graph& graph, NodeId node) const;
  bool InOwnPass() const { return pass_ == subject_.pass || pass_ == subject_.host; }
  std::vector<const NodeHistory*> Select() const;
  std::string ExplainAbsence(std::span<Module* const> modules) const;

  const Subject& subject_;
  const RunSettings& settings_;
  RewriteLog log_;
  absl::node_hash_set<std::string> pass_names_;
  std::string_view pass_;  // The one that is running, or ran last. Empty before the first.
  int passes_run_ = 0;     // On this module.
  int64_t seen_ = -1;      // The number of rewrites when the module was last looked at.
  Module* module_ = nullptr;
  std::unique_ptr<Probe> probe_;

  std::deque<NodeHistory> histories_;
  absl::flat_hash_map<const Graph*, std::vector<NodeHistory*>> by_node_;  // By node plus one, for kNoNode.
  std::vector<NodeAddress> addresses_;
  absl::flat_hash_map<const Graph*, NodeId> focus_;  // Those of them whose graph exists so far.
  std::vector<std::pair<RewriteLog::Entry, const NodeHistory*>> firings_;
  absl::flat_hash_map<std::string, int> described_;  // By likeness, since the last look at the whole module.
};

}  // namespace graft::explain
