// Elementwise ops with broadcasting, and casts. This file's table says in which dtypes each is exact.
#include <algorithm>
#include <atomic>

#include "absl/container/inlined_vector.h"
#include "runtime/analysis/evaluate/arithmetic.h"
#include "runtime/analysis/evaluate/kernel.h"
#include "runtime/analysis/evaluate/numbers.h"
#include "runtime/analysis/evaluate/strided.h"
#include "runtime/threads/parts.h"
#include "schema/constant.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

// Applies the op to one operand, or folds it over several from the left.
template <typename T>
bool Compute(Evaluation& e, std::span<ViewReader> operands, int64_t count, char* to) {
  const DType type = e.in(0).dtype;
  const DType result_type = e.out().dtype;
  T a[kChunkSize];
  T b[kChunkSize];
  char first_scratch[kChunkSize * sizeof(T)];
  char scratch[kChunkSize * sizeof(T)];
  for (int64_t done = 0; done < count; done += kChunkSize) {
    char* const result = to + (done * ElementSize(result_type));
    const int64_t size = std::min(kChunkSize, count - done);
    const auto load = [&](const char* elements, T* numbers) {
      return LoadNumbers(type, elements, size, numbers, e.accuracy());
    };
    const char* first = operands[0].Next(size, first_scratch);
    const char* second = operands.size() > 1 ? operands[1].Next(size, scratch) : nullptr;
    if (type == DType::kFloat && ApplyToNormalFloats(e.op(), first, second, size, result)) continue;

    if (!load(first, a)) return false;
    if (e.op() == op::kCast) {
      if (!FitIn(result_type, a, size)) return false;
    } else if (operands.size() == 1 && e.op() != op::kAddN) {
      if (!ApplyOp(e.op(), type, std::span(a, size), a)) return false;
    }
    for (size_t i = 1; i < operands.size(); ++i) {
      if (!load(i == 1 ? second : operands[i].Next(size, scratch), b)) return false;
      if (!ApplyOp(e.op(), type, std::span(a, size), b)) return false;
    }
    if (!StoreNumbers(a, size, result_type, result, e.accuracy())) return false;
  }
  return true;
}

bool Elementwise(Evaluation& e) {
  absl::InlinedVector<ViewReader, 2> operands;
  bool all_splats = true;
  for (int i = 0; i < e.num_inputs(); ++i) {
    const Constant& input = e.in(i);
    const char* elements = e.Elements(i, /*expand_splat=*/false);
    if (elements == nullptr) return false;
    const std::span<const int64_t> stored_dims = IsSplat(input) ? std::span<const int64_t>() : input.dims;
    operands.emplace_back(elements, ElementSize(input.dtype), View::Broadcasting(stored_dims, e.out().dims));
    all_splats = all_splats && IsSplat(input);
  }
  const int64_t count = std::min(e.out().num_elements(), all_splats ? 1 : INT64_MAX);
  char* to = e.Allocate(0, count);
  if (to == nullptr) return false;

  // Parts are whole chunks, so that each element meets the same instructions however many there are.
  const int64_t size = ElementSize(e.out().dtype);
  std::atomic<bool> computed = true;
  ForEachPart((count + kChunkSize - 1) / kChunkSize, kBytesPerThread / kChunkSize / size,
              [&](int64_t first, int64_t last) {
                const int64_t begin = first * kChunkSize;
                absl::InlinedVector<ViewReader, 2> readers = operands;
                for (ViewReader& reader : readers) reader.StartAt(begin);
                const auto compute = [&]<typename T>(T /*zero*/) {
                  return Compute<T>(e, readers, std::min(last * kChunkSize, count) - begin, to + (begin * size));
                };
                if (!InComputeType(e.in(0).dtype, compute)) computed = false;
              });
  return computed;
}

bool Cast(Evaluation& e) {
  if (e.in(0).dtype == e.out().dtype) {
    e.Share(0, 0);
    return true;
  }
  return Contains(dtypes::kReals | dtypes::kBool, e.in(0).dtype) && !e.shapes().Flag("Truncate") && Elementwise(e);
}

bool BiasAdd(Evaluation& e) { return e.shapes().Text("data_format") == "NHWC" && Elementwise(e); }

bool AddN(Evaluation& e) {
  const bool rounds_once = !IsFloating(e.out().dtype) || e.num_inputs() <= 2;
  return (rounds_once || e.accuracy() != Accuracy::kExact) && Elementwise(e);
}

bool Equality(Evaluation& e) {
  if (e.in(0).dtype != DType::kString) return Elementwise(e);
  if (!IsSplat(e.in(0)) || !IsSplat(e.in(1)) || e.out().num_elements() == 0) return false;
  char* to = e.Allocate(0, 1);
  if (to == nullptr) return false;
  *to = static_cast<char>((ElementAt(e.in(0), 0).text() == ElementAt(e.in(1), 0).text()) == (e.op() == op::kEqual));
  return true;
}

}  // namespace

void AddElementwiseKernels(KernelTable& table) {
  using namespace dtypes;  // NOLINT(google-build-using-namespace)
  const auto exact = [&](DTypeSet types, std::initializer_list<OpId> ops) { table.Add({Elementwise, types}, ops); };
  exact(kReals, {op::kAddV2, op::kSub, op::kMul, op::kSquare, op::kMaximum, op::kMinimum, op::kRelu, op::kRelu6,
                 op::kLess, op::kLessEqual, op::kGreater, op::kGreaterEqual, op::kDiv, op::kAdd});
  exact(kSigned | kFloats, {op::kNeg, op::kAbs, op::kSign});
  exact(kFloats, {op::kRealDiv, op::kSqrt, op::kFloor, op::kCeil, op::kRound, op::kIsNan, op::kIsInf, op::kIsFinite});
  exact(kIntegers, {op::kFloorDiv, op::kFloorMod, op::kTruncateDiv, op::kBitwiseAnd, op::kBitwiseOr, op::kBitwiseXor,
                    op::kInvert, op::kLeftShift, op::kRightShift});
  exact(kWideFloats, {op::kRint});
  exact(kIndices, {op::kMod, op::kTruncateMod});
  exact(kBool, {op::kLogicalAnd, op::kLogicalOr, op::kLogicalNot});
  table.Add({Elementwise, kIndices | kWideFloats, kFloats}, {op::kSquaredDifference});
  table.Add({Elementwise, 0, kFloats},
            {op::kRsqrt, op::kReciprocal, op::kInv, op::kExp, op::kExpm1, op::kLog, op::kLog1p, op::kSin, op::kCos,
             op::kTanh, op::kErf, op::kSigmoid, op::kPow, op::kDivNoNan});
  table.Add({Equality, kReals | kBool | SetOf({DType::kString})}, {op::kEqual, op::kNotEqual});
  table.Add({Cast, kReals | kBool}, {op::kCast});
  table.Add({BiasAdd, kReals}, {op::kBiasAdd});
  table.Add({AddN, kReals}, {op::kAddN});
}

}  // namespace graft
