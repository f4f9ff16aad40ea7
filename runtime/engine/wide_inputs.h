// Keeps the inputs of very wide nodes as values, so that a rule which reads one from each of its consumers does not
// copy them each time.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/graph/graph.h"

namespace graft {

// A rewrite looks at each input of a matched node, unless it has more than this.
inline constexpr int kMaxNarrowInputs = 256;

class WideInputs {
 public:
  // Valid until the node is edited.
  std::span<const Value> Of(Graph& graph, NodeId node) {
    std::vector<Value>& values = copies_[{graph.id(), node}];
    if (values.empty() || !graph.Has(node, flag::kCopied)) {
      values.clear();
      for (const Tensor input : graph.inputs(node)) values.push_back(Value::Of(input));
      graph.SetFlags(node, flag::kCopied);
    }
    return values;
  }

 private:
  absl::flat_hash_map<std::pair<int, NodeId>, std::vector<Value>> copies_;
};

}  // namespace graft
