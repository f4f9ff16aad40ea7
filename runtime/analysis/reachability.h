// Finds which ops a node's data may flow to, through function calls and results too.
#pragma once

#include <memory>
#include <span>

#include "runtime/graph/module.h"

namespace graft {

// Each set of ops costs one walk of the module. Nodes that are added later are answered by their consumers.
class Reachability {
 public:
  explicit Reachability(const Module& module);
  ~Reachability();

  // What goes into a node that runs a function is taken to reach all of that function's arguments.
  bool Reaches(const Graph& graph, NodeId node, std::span<const OpId> ops);
  void Forget();

 private:
  struct Cache;

  const Module& module_;
  std::unique_ptr<Cache> cache_;
};

}  // namespace graft
