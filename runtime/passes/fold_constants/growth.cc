#include "runtime/passes/fold_constants/growth.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "runtime/analysis/constants.h"
#include "runtime/analysis/op_shapes/op_shapes.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

constexpr Footprint kFreeGrowth = {.stored = 4096, .loaded = int64_t{1} << 20};
// About what the node that a fold saves took up.
constexpr int64_t kNodeBytes = 128;
// Sums of sizes up to this cannot overflow.
constexpr int64_t kHuge = int64_t{1} << 32;

int64_t BytesOf(DType type, Dim count) {
  return std::min(IsKnown(count) ? count : 0, kHuge) * std::max(InfoOf(type).size, 1);
}

// Whether the constant that `input` is, or is a chain of Identity nodes of, goes away with this edge.
bool IsReleased(const Graph& graph, NodeId consumer, Tensor input) {
  const NodeId source = FindConstNode(graph, input);
  if (source == kNoNode) return false;
  const auto edges = graph.num_inputs(consumer) == 2 && graph.input(consumer, 0) == graph.input(consumer, 1) ? 2 : 1;
  for (NodeId node = input.node;; node = graph.input(node, 0).node) {
    if (graph.Has(node, flag::kPinned) || graph.has_control_uses(node)) return false;
    if (graph.num_data_uses(node) != (node == input.node ? edges : 1)) return false;
    if (node == source) return true;
  }
}

Footprint ReleasedBy(const Graph& graph, NodeId node) {
  Footprint total;
  const bool stays =
      graph.kind(node).num_outputs > 1 && (graph.Has(node, flag::kPinned) || graph.has_control_uses(node));
  Tensor previous;
  for (const Tensor input : graph.inputs(node)) {
    if (stays || std::exchange(previous, input) == input || !IsReleased(graph, node, input)) continue;
    const Constant* constant = FindConstant(graph, input);
    if (constant == nullptr) continue;
    const Footprint released = Footprint::Of({constant, 1});
    total.stored += released.stored;
    total.loaded += released.loaded;
  }
  return total;
}

}  // namespace

Footprint Footprint::Of(std::span<const Constant> constants) {
  Footprint total;
  for (const Constant& constant : constants) {
    int64_t element_bytes = std::ssize(constant.bytes);
    for (const std::string_view text : constant.strings) element_bytes += std::ssize(text) + 1;
    const int64_t repeated = constant.strings.empty() ? 1 : std::ssize(constant.strings.back()) + 1;
    const int64_t repeats = BytesOf(constant.dtype, constant.num_elements() - constant.num_stored());
    total.stored += element_bytes;
    total.loaded += element_bytes + BytesOf(DType::kBool, std::min(repeats, kHuge) * std::min(repeated, kHuge >> 2));
  }
  return total;
}

Footprint GrowthBudget::AllowanceFor(const Graph& graph, NodeId node) const {
  // Weights are stored narrow on purpose, so a Cast earns only the node that it saves.
  const int64_t stored = graph.op(node) == op::kCast ? kNodeBytes : kFreeGrowth.stored;
  Footprint allowance = ReleasedBy(graph, node);
  allowance.stored += std::clamp(left_.stored, kNodeBytes, stored);
  allowance.loaded += std::clamp(left_.loaded, kFreeGrowth.stored, kFreeGrowth.loaded);
  return allowance;
}

void GrowthBudget::Charge(const Graph& graph, NodeId node, Footprint constants) {
  const Footprint released = ReleasedBy(graph, node);
  left_.stored -= std::max<int64_t>(constants.stored - released.stored - kNodeBytes, 0);
  left_.loaded -= std::max<int64_t>(constants.loaded - released.loaded - kNodeBytes, 0);
}

Footprint Forecast(const Kind& kind, std::span<const Constant* const> inputs, Arena& arena) {
  // Over small inputs, evaluating is cheap and may well give a splat.
  const auto is_small = [](const Constant* input) { return std::ssize(input->bytes) <= kFreeGrowth.stored; };
  if (std::ranges::all_of(inputs, is_small) || kind.op == op::kZerosLike || kind.op == op::kOnesLike) return {};
  absl::InlinedVector<const TensorInfo*, 8> infos;
  for (const Constant* input : inputs) infos.push_back(arena.New(DescribeConstant(*input, arena)));
  const std::span<const TensorInfo> outputs = InferOutputs(kind, infos, arena);
  int64_t bytes = 0;
  for (int port = 0; port < std::ssize(outputs); ++port) {
    bytes += BytesOf(kind.output_type(port), outputs[port].num_elements());
  }
  return {bytes, bytes};
}

}  // namespace graft
