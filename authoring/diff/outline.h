// A graph as the diff compares it: a label for each node, and edges whose ports mean the same on both sides.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "authoring/diff/labels.h"
#include "runtime/graph/module.h"

namespace graft::diff {

// Indices of the two sides of a diff.
inline constexpr int kBefore = 0;
inline constexpr int kAfter = 1;
inline constexpr std::array<int, 2> kSides = {kBefore, kAfter};
template <typename T>
using Both = std::array<T, 2>;

// The port of an edge that stands for a name in `_class`.
inline constexpr int32_t kColocationPort = -2;

// Why the outside knows a top-level node by its name.
enum class Endpoint : uint8_t { kNone, kInput, kOutput };

class Outline {
 public:
  // `referenced` are the tensors that a MetaGraphDef names.
  Outline(const Module& module, const Graph& graph, Labels& labels, std::span<const std::string_view> referenced = {});

  const Module& module() const { return module_; }
  const Graph& graph() const { return graph_; }
  NodeId id_limit() const { return graph_.id_limit(); }
  // All nodes, producers first.
  std::span<const NodeId> order() const { return order_; }

  // Equal for nodes that differ at most in their names, edges and callees.
  uint64_t label(NodeId node) const { return nodes_[node].label; }
  const KindLabel& kind(NodeId node) const { return *nodes_[node].kind; }
  Endpoint endpoint(NodeId node) const { return nodes_[node].endpoint; }

  // The data inputs, and then the links.
  std::span<const Tensor> edges(NodeId node) const {
    return std::span(edges_).subspan(nodes_[node].first_edge, nodes_[node].num_edges);
  }
  std::span<const Tensor> inputs(NodeId node) const { return edges(node).first(graph_.num_inputs(node)); }
  // Control inputs and colocations, which have no order of their own: sorted, and each listed once.
  std::span<const Tensor> links(NodeId node) const { return edges(node).subspan(graph_.num_inputs(node)); }
  // The index of a link is -1.
  std::span<const Use> uses(NodeId node) const {
    return std::span(uses_).first(use_starts_[node + 1]).subspan(use_starts_[node]);
  }

 private:
  struct Node {
    const KindLabel* kind = nullptr;
    uint64_t label = 0;
    int first_edge = 0;
    int num_edges = 0;
    Endpoint endpoint = Endpoint::kNone;
  };

  void AddNode(NodeId node, Labels& labels);
  void IndexUses();
  void MarkEndpoints(std::span<const std::string_view> referenced);

  const Module& module_;
  const Graph& graph_;
  std::vector<NodeId> order_;
  std::vector<Node> nodes_;
  std::vector<Tensor> edges_;
  std::vector<Use> uses_;
  std::vector<int> use_starts_;
};

}  // namespace graft::diff
