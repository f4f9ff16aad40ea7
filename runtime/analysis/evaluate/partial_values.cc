#include "runtime/analysis/evaluate/partial_values.h"

#include <algorithm>
#include <array>

#include "absl/container/inlined_vector.h"
#include "runtime/analysis/evaluate/kernel.h"
#include "schema/constant.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

constexpr auto kNothingKnown = [] {
  std::array<Dim, kMaxTrackedValues> values{};
  values.fill(kUnknownDim);
  return values;
}();

bool IsTrackable(const TensorInfo& info, DType type) {
  return Contains(dtypes::kIndices, type) && IsRepresentable(info) && info.num_elements() <= kMaxTrackedValues;
}

// As int64, whatever its dtype.
Constant AsConstant(const TensorInfo& info) {
  const Dim* values = info.has_values() ? info.value_data : kNothingKnown.data();
  return {DType::kInt64, info.dims(), {reinterpret_cast<const char*>(values), info.num_elements() * sizeof(Dim)}};
}

// The ops that keep some symbols, or some elements, though they do arithmetic. False for any other.
bool ComputeOnSymbols(Inference& c) {
  const TensorInfo output = c.outputs[0];
  const TensorInfo& a = c.in(0);
  Dims values(output.num_elements());
  const OpId op = c.kind.op;
  if (op == op::kCast) {
    const bool narrows = c.kind.input_type(0) == DType::kInt64 && c.kind.output_type(0) == DType::kInt32;
    for (int i = 0; i < std::ssize(values); ++i) values[i] = narrows && !IsKnown(a.value(i)) ? kUnknownDim : a.value(i);
  } else if (op == op::kProd && values.size() == 1 && a.has_values()) {
    values[0] = Product(a.values());
  } else if ((op == op::kMul || op == op::kAdd || op == op::kAddV2) && output.rank <= 1) {
    const auto combine = op == op::kMul ? MultiplyDims : AddDims;
    const auto at = [](const TensorInfo& operand, int i) { return operand.value(operand.num_values == 1 ? 0 : i); };
    for (int i = 0; i < std::ssize(values); ++i) values[i] = combine(at(a, i), at(c.in(1), i));
  } else {
    return false;
  }
  c.SetValues(0, output.dims(), values);
  return true;
}

}  // namespace

void InferValues(const Kind& kind, std::span<const TensorInfo* const> inputs, std::span<TensorInfo> outputs,
                 Arena& arena) {
  const Kernel* kernel = FindKernel(kind.op);
  if (kernel == nullptr || outputs.empty() || outputs[0].has_values()) return;
  Inference c{kind, inputs, outputs, arena};
  for (int port = 0; port < c.num_outputs(); ++port) {
    if (!IsTrackable(outputs[port], kind.output_type(port))) return;
  }
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (!IsTrackable(c.in(i), kind.input_type(i))) return;
  }
  if (!Contains(kernel->exact, kind.output_type(0)) || ComputeOnSymbols(c)) return;
  // An unknown index is far out of range, so a kernel that only moves elements declines it.
  if (!kernel->moves && !std::ranges::all_of(inputs, &TensorInfo::fully_valued)) return;

  absl::InlinedVector<const Constant*, 8> operands;
  for (const TensorInfo* input : inputs) operands.push_back(arena.New(AsConstant(*input)));
  absl::InlinedVector<Constant, 2> results;
  for (const TensorInfo& output : outputs) results.push_back({DType::kInt64, output.dims()});
  Evaluation evaluation(c, operands, results, Accuracy::kExact);
  if (!kernel->run(evaluation)) return;
  for (int port = 0; port < c.num_outputs(); ++port) {
    Dims values(results[port].num_elements());
    for (int i = 0; i < std::ssize(values); ++i) {
      const Dim value = ElementAt(results[port], i).integer();
      values[i] = kernel->moves || IsKnown(value) ? value : kUnknownDim;
    }
    c.SetValues(port, results[port].dims, values);
  }
}

}  // namespace graft
