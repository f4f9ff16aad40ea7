#include "runtime/analysis/evaluate/evaluate.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "runtime/analysis/evaluate/kernel.h"
#include "runtime/analysis/op_shapes/op_shapes.h"
#include "schema/constant.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

// Whether TensorFlow would find a kernel for the node and accept these inputs' dtypes.
bool Supports(const Kernel& kernel, const Kind& kind, std::span<const Constant* const> inputs, Accuracy accuracy) {
  if (!AttrsAreAllowed(kind)) return false;
  for (int i = 0; i < kind.num_inputs; ++i) {
    if (inputs[i]->dtype != kind.input_type(i) || std::ssize(inputs[i]->dims) > kernel.max_rank) return false;
  }
  const Value element_type = kind.attr("T");
  const DType type = element_type.is(Value::Type::kDType) ? element_type.dtype() : kind.output_type(0);
  return Contains(kernel.exact | (accuracy == Accuracy::kExact ? 0 : kernel.approximate), type);
}

// The shape function of Range reads integers only. Floats that are small whole numbers can go by it too, since every
// way of adding them up is exact.
TensorInfo DescribeRangeOperand(const Constant& operand, Arena& arena) {
  constexpr double kLargest = 1 << 22;
  TensorInfo info = DescribeConstant(operand, arena);
  if (!IsFloating(operand.dtype) || info.rank != 0) return info;
  const double number = ElementAt(operand, 0).number();
  if (!(std::abs(number) <= kLargest) || number != std::trunc(number) || (number == 0 && std::signbit(number))) {
    return info;
  }
  info.value_data = arena.New(static_cast<Dim>(number));
  info.num_values = 1;
  return info;
}

}  // namespace

bool CanEvaluate(OpId op) { return FindKernel(op) != nullptr; }

std::span<const Constant> Evaluate(const Kind& kind, std::span<const Constant* const> inputs, Accuracy accuracy,
                                   Arena& arena) {
  const Kernel* kernel = FindKernel(kind.op);
  if (kernel == nullptr || !kind.regular || std::ssize(inputs) != kind.num_inputs) return {};
  if (!Supports(*kernel, kind, inputs, accuracy)) return {};

  const auto describe = kind.op == op::kRange ? DescribeRangeOperand : DescribeConstant;
  absl::InlinedVector<const TensorInfo*, 8> input_infos;
  for (const Constant* input : inputs) input_infos.push_back(arena.New(describe(*input, arena)));
  const Inference shapes{kind, input_infos, InferOutputs(kind, input_infos, arena), arena};
  if (shapes.outputs.empty()) return {};

  const std::span<Constant> outputs = arena.Allocate<Constant>(shapes.outputs.size());
  for (int port = 0; port < shapes.num_outputs(); ++port) {
    const TensorInfo& info = shapes.outputs[port];
    if (!IsRepresentable(info) || info.rank > kernel->max_rank) return {};
    // The dims may be an input's, which need not live as long as the arena.
    std::construct_at(&outputs[port], Constant{.dtype = kind.output_type(port), .dims = arena.CopyArray(info.dims())});
  }
  Evaluation evaluation(shapes, inputs, outputs, accuracy);
  if (!kernel->run(evaluation)) return {};
  for (Constant& output : outputs) {
    const auto affordable = [&](std::string_view text) { return evaluation.Spend(std::ssize(text), 1); };
    if (!std::ranges::all_of(output.strings, affordable)) return {};
    // Only a splat is stored short: TensorFlow parses a long list of elements far more slowly than raw bytes.
    const bool shared = std::ranges::any_of(inputs, [&](const Constant* input) {
      return !input->bytes.empty() && input->bytes.data() == output.bytes.data();
    });
    if (const Constant compact = shared ? output : Compact(output); IsSplat(compact)) output = compact;
  }
  return outputs;
}

}  // namespace graft
