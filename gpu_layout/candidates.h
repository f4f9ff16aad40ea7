// Finds the nodes of a graph that might turn: the kernels in the other layout, and all that images connect to them.
#pragma once

#include <algorithm>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

#include "gpu_layout/role.h"

namespace graft::layout {

class Candidates {
 public:
  static constexpr int kNone = -1;

  struct Refusal {
    NodeId node;
    std::string_view reason;
  };

  Candidates() = default;
  // `boundaries` are the calls, arguments and results that images may cross turned.
  Candidates(const Classifier& classifier, std::span<const NodeId> boundaries);

  std::span<const Role> roles() const { return roles_; }
  // The kernels in the other layout that cannot turn.
  std::span<const Refusal> refusals() const { return refusals_; }

  // The index of the role that an input or an output belongs to, or kNone.
  int AtInput(NodeId node, int index) const { return node < std::ssize(spans_) ? At(spans_[node], index) : kNone; }
  int AtOutput(Tensor tensor) const {
    if (tensor.node >= std::ssize(spans_) || tensor.port < 0) return kNone;
    const Span span = spans_[tensor.node];
    return At(span, (span.is_boundary ? graph_->num_inputs(tensor.node) : 0) + tensor.port);
  }
  // The indices of all the node's roles.
  auto RolesOf(NodeId node) const {
    return std::views::iota(spans_[node].first, spans_[node].first + std::max<int>(spans_[node].count, 0));
  }
  // The rank of the image that may be there turned, or 0.
  int OutputRank(Tensor tensor) const {
    const int role = AtOutput(tensor);
    return role == kNone || roles_[role].sealed ? 0 : roles_[role].OutputRank(tensor.port);
  }
  int InputRank(NodeId node, int index) const {
    const int role = AtInput(node, index);
    return role == kNone || roles_[role].inputs.empty() ? 0 : roles_[role].InputRank(index);
  }

 private:
  struct Span {
    int first = 0;
    int count : 30 = -1;  // Until the node is visited.
    bool by_port : 1 = false;
    bool is_boundary : 1 = false;  // Its outputs have roles of their own, which follow those of its inputs.
  };

  int At(Span span, int index) const {
    if (!span.by_port) return span.count == 1 ? span.first : kNone;
    return index < span.count && roles_[span.first + index].rank != 0 ? span.first + index : kNone;
  }
  void VisitBoundary(const Classifier& classifier, NodeId node);
  void Visit(const Classifier& classifier, NodeId node);

  const Graph* graph_ = nullptr;
  std::vector<Role> roles_;
  std::vector<Span> spans_;  // By node.
  std::vector<NodeId> pending_;
  std::vector<Refusal> refusals_;
};

// The permutation of a Transpose that rules can merge with another. Empty for any other node.
std::span<const int64_t> PermutationOf(const Classifier& classifier, NodeId node);

}  // namespace graft::layout
