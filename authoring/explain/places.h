// Finds the nodes that a user names, and describes nodes for people.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "runtime/graph/module.h"

namespace graft::explain {

struct Place {
  const Module* module = nullptr;
  const Graph* graph = nullptr;
  NodeId node = kNoNode;  // None stands for the whole function.
};

struct NodeQuery {
  std::string name;      // Of a node, or of one of its tensors.
  std::string function;  // Empty for anywhere.

  // kNoNode if the graph has none, or is not the one asked for.
  NodeId FindIn(const Module& module, const Graph& graph) const;
  // The top level comes first.
  std::vector<Place> FindIn(std::span<Module* const> modules) const;
  // The error, with a suggestion, for when there is none.
  absl::Status NotFoundIn(std::span<Module* const> modules) const;
};

// "'name' (Op)"
std::string Describe(const Module& module, const Graph& graph, NodeId node);
// " in function 'name'", or nothing at the top level.
std::string DescribeScope(const Module& module, const Graph& graph);

}  // namespace graft::explain
