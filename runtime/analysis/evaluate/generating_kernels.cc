// Ops whose elements follow from shapes and a few numbers.
#include <algorithm>

#include "runtime/analysis/evaluate/kernel.h"
#include "runtime/analysis/evaluate/numbers.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

// Stores the leading `count` elements of an output, each given by its index.
template <typename Generator>
bool Generate(Evaluation& e, int port, int64_t count, const Generator& element) {
  const DType type = e.out(port).dtype;
  count = std::min(count, e.out(port).num_elements());
  char* to = e.Allocate(port, count);
  for (int64_t i = 0; to != nullptr && i < count; ++i) {
    int64_t number = element(i);
    if (!StoreNumbers(&number, 1, type, to + (i * ElementSize(type)), e.accuracy())) return false;
  }
  return to != nullptr;
}

bool AsInferred(Evaluation& e) {
  for (int port = 0; port < e.num_outputs(); ++port) {
    const TensorInfo& info = e.shapes().outputs[port];
    if (!info.fully_valued()) return false;
    e.out(port).bytes = ToConstant(info, e.out(port).dtype, e.shapes().arena).bytes;
  }
  return true;
}

bool Range(Evaluation& e) {
  const Dim start = e.shapes().Scalar(0);
  const Dim delta = e.shapes().Scalar(2);
  // Some of TensorFlow's versions work the length out in the element type, or in double.
  constexpr int64_t kLargest = int64_t{1} << 30;
  if (std::abs(start) >= kLargest || std::abs(e.shapes().Scalar(1)) >= kLargest) return false;
  return Generate(e, 0, INT64_MAX, [&](int64_t i) { return start + (i * delta); });
}

bool Zeros(Evaluation& /*evaluation*/) { return true; }
bool Ones(Evaluation& e) {
  return Generate(e, 0, 1, [](int64_t /*index*/) { return 1; });
}

}  // namespace

void AddGeneratingKernels(KernelTable& table) {
  table.Add({.run = AsInferred, .exact = dtypes::kMovable, .max_rank = kMaxRank},
            {op::kShape, op::kShapeN, op::kSize, op::kRank});
  table.Add({AsInferred, dtypes::kIndices},
            {op::kBroadcastArgs, op::kBroadcastGradientArgs, op::kConcatOffset, op::kInvertPermutation, op::kListDiff});
  table.Add({Range, dtypes::kIndices | dtypes::kWideFloats}, {op::kRange});
  table.Add({Zeros, dtypes::kMovable}, {op::kZerosLike});
  table.Add({Ones, dtypes::kReals | dtypes::kBool}, {op::kOnesLike});
}

}  // namespace graft
