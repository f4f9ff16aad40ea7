#include "runtime/engine/plain_fusion.h"

#include <cstdint>

namespace graft {
namespace {

// Beyond this, the quadratic comparisons below would not be a shortcut.
constexpr size_t kMaxSize = 8;

bool IsOrdinary(const Kind& kind, Effects& effects) {
  // A function that the rule has just made is not in the library, and so counts as having effects.
  return !kind.Is(~OpFacts{fact::kForwards | fact::kCommutative | fact::kCallsFunction}) && !kind.has_internal_attrs &&
         kind.num_outputs == 1 && !effects.Of(kind);
}

bool Contains(std::span<const NodeId> nodes, NodeId wanted) {
  bool found = false;
  for (const NodeId node : nodes) found |= node == wanted;
  return found;
}

}  // namespace

bool IsPlainFusion(const Graph& graph, std::span<const NodeId> matched, const Draft::Node& replacement,
                   Effects& effects) {
  const NodeId root = matched.front();
  const std::span<const Tensor> inputs = replacement.inputs;
  if (replacement.kind == nullptr || replacement.copy_of != kNoNode || replacement.device != kAbsent ||
      !IsOrdinary(*replacement.kind, effects) ||
      replacement.kind->first_output_type != graph.kind(root).first_output_type || inputs.size() > kMaxSize ||
      matched.size() > kMaxSize || graph.Has(root, flag::kControlOutput)) {
    return false;
  }
  // With one node for one of the same op, nothing may have changed.
  if (matched.size() == 1 && replacement.kind->op == graph.op(root)) return false;

  uint32_t unclaimed = (1U << inputs.size()) - 1;
  size_t inner_edges = 0;
  for (const NodeId node : matched) {
    if (!IsOrdinary(graph.kind(node), effects) || graph.num_controls(node) != 0 ||
        graph.device(node) != graph.device(root))
      return false;
    if (node != root &&
        (graph.num_data_uses(node) != 1 || graph.has_control_uses(node) || graph.Has(node, flag::kPinned)))
      return false;
    for (const Tensor input : graph.inputs(node)) {
      if (Contains(matched, input.node)) {
        ++inner_edges;
        continue;
      }
      size_t index = 0;
      while (index < inputs.size() && (inputs[index] != input || (unclaimed >> index & 1) == 0)) ++index;
      if (index == inputs.size()) return false;
      unclaimed &= ~(1U << index);
    }
  }
  return unclaimed == 0 && inner_edges + 1 == matched.size();
}

void CommitPlainFusion(Graph& graph, std::span<const NodeId> matched, const Draft::Node& replacement) {
  for (const NodeId inner : matched.subspan(1)) graph.Erase(inner);
  graph.SetKind(matched.front(), *replacement.kind);
  graph.SetInputs(matched.front(), replacement.inputs);
}

}  // namespace graft
