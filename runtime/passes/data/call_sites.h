// The nodes that name each function of the library.
#pragma once

#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/passes/data/stages.h"

namespace graft::data {

// Describes the module as it was when this was made.
class CallSites {
 public:
  explicit CallSites(Module& module);

  std::span<const Place> Of(const Function& function) const;
  // Whether a stage runs the function, directly or not, so that it may be called once for each element.
  bool RunsInStage(const Graph& body) const { return body.id() < std::ssize(in_stage_) && in_stage_[body.id()]; }
  // Every graph, each after the functions that it calls, unless they call it too. The top level is last.
  std::vector<Graph*> CalleesFirst() const;

 private:
  Module& module_;
  absl::flat_hash_map<const Function*, std::vector<Place>> sites_;
  absl::flat_hash_map<const Graph*, std::vector<Function*>> callees_;
  std::vector<bool> in_stage_;  // By graph id.
};

// Removes those of `functions` that nothing names any longer, and then those that only they named.
void RemoveIfUnused(Module& module, std::vector<Function*> functions);

}  // namespace graft::data
