// Finds the nodes of a graph that might turn: the kernels in the other layout, and all that images connect to them.
#pragma once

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

  explicit Candidates(const Classifier& classifier);

  std::span<const Role> roles() const { return roles_; }
  // The kernels in the other layout that cannot turn.
  std::span<const Refusal> refusals() const { return refusals_; }

  // The index of the role that an input or output port belongs to, or kNone.
  int At(NodeId node, int port) const {
    if (node >= std::ssize(spans_) || port < 0) return kNone;
    const Span span = spans_[node];
    if (span.count <= 1) return span.count == 1 ? span.first : kNone;
    return port < span.count && roles_[span.first + port].rank != 0 ? span.first + port : kNone;
  }
  // The rank of the image there, or 0.
  int OutputRank(Tensor tensor) const {
    const int role = At(tensor.node, tensor.port);
    return role == kNone ? 0 : roles_[role].OutputRank(tensor.port);
  }
  int InputRank(NodeId node, int index) const {
    const int role = At(node, index);
    return role == kNone ? 0 : roles_[role].InputRank(index);
  }

 private:
  struct Span {
    int first = 0;
    int count = -1;  // Until the node is visited.
  };

  void Visit(const Classifier& classifier, NodeId node);

  std::vector<Role> roles_;
  std::vector<Span> spans_;  // By node.
  std::vector<NodeId> pending_;
  std::vector<Refusal> refusals_;
};

// The permutation of a Transpose that rules can merge with another. Empty for any other node.
std::span<const int64_t> PermutationOf(const Classifier& classifier, NodeId node);

}  // namespace graft::layout
