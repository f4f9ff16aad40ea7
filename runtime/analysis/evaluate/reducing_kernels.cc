// Reductions along axes, and matrix products.
#include <algorithm>
#include <vector>

#include "runtime/analysis/evaluate/arithmetic.h"
#include "runtime/analysis/evaluate/kernel.h"
#include "runtime/analysis/evaluate/numbers.h"
#include "runtime/analysis/evaluate/strided.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

OpId CombiningOp(OpId reduction) {
  // clang-format off
  switch (reduction) {
    case op::kProd: return op::kMul;
    case op::kMax: return op::kMaximum;
    case op::kMin: return op::kMinimum;
    case op::kAll: return op::kLogicalAnd;
    case op::kAny: return op::kLogicalOr;
    default: return op::kAdd;
  }
  // clang-format on
}

template <typename T>
bool LoadRun(Evaluation& e, ViewReader& reader, std::span<T> to) {
  char scratch[kChunkSize * sizeof(T)];
  for (int64_t done = 0; done < std::ssize(to); done += kChunkSize) {
    const int64_t size = std::min(kChunkSize, std::ssize(to) - done);
    if (!LoadNumbers(e.in(0).dtype, reader.Next(size, scratch), size, &to[done], e.accuracy())) return false;
  }
  return true;
}

template <typename T>
bool StoreRun(Evaluation& e, std::span<T> from) {
  const DType type = e.out().dtype;
  char* to = e.Allocate(0);
  if (to == nullptr || (IsFloating(type) && !FitIn(type, from.data(), std::ssize(from)))) return false;
  for (int64_t done = 0; done < std::ssize(from); done += kChunkSize) {
    const int64_t size = std::min(kChunkSize, std::ssize(from) - done);
    if (!StoreNumbers(&from[done], size, type, to + (done * ElementSize(type)), e.accuracy())) return false;
  }
  return true;
}

// The input is seen as `terms` consecutive arrays of the output's size.
template <typename T>
bool Combine(Evaluation& e, ViewReader& reader, int64_t terms) {
  const int64_t count = e.out().num_elements();
  // Short arrays are combined several abreast.
  const int64_t lanes = std::max<int64_t>(std::min(kChunkSize / count, terms), 1);
  std::vector<T> totals(lanes * count, e.op() == op::kProd || e.op() == op::kAll ? 1 : 0);
  std::vector<T> next(totals.size());
  const auto combine = [&](int64_t size, const T* with) {
    return ApplyOp(CombiningOp(e.op()), e.out().dtype, std::span(totals).first(size), with);
  };
  if (terms > 0 && !LoadRun<T>(e, reader, totals)) return false;
  for (int64_t term = lanes; term < terms; term += lanes) {
    const int64_t size = std::min(lanes, terms - term) * count;
    if (!LoadRun<T>(e, reader, std::span(next).first(size)) || !combine(size, next.data())) return false;
  }
  for (int64_t lane = 1; lane < lanes; ++lane) {
    if (!combine(count, &totals[lane * count])) return false;
  }
  totals.resize(count);
  if (e.op() == op::kMean) {
    for (T& total : totals) total /= static_cast<T>(terms);
  }
  return StoreRun<T>(e, totals);
}

bool Reduce(Evaluation& e) {
  if (!e.shapes().in(1).fully_valued()) return false;
  const View whole = View::Whole(e.in(0).dims);
  const int64_t count = e.out().num_elements();
  const char* elements = e.Elements(0);
  if (elements == nullptr || count == 0 || !e.Spend(count, ElementSize(e.out().dtype))) return false;
  const int64_t terms = e.in(0).num_elements() / count;
  if (terms == 0 && (e.op() == op::kMax || e.op() == op::kMin || e.op() == op::kMean)) return false;
  Dims reduced(whole.sizes.size(), 0);
  for (const Dim axis : e.shapes().in(1).values()) reduced[axis < 0 ? axis + std::ssize(reduced) : axis] = 1;
  View view;
  for (const Dim wanted : {1, 0}) {
    for (size_t axis = 0; axis < reduced.size(); ++axis) {
      if (reduced[axis] == wanted) view.AddAxis(whole.sizes[axis], whole.strides[axis]);
    }
  }
  ViewReader reader(elements, ElementSize(e.in(0).dtype), view);
  // Floats are summed in double, so that the order of the terms hardly matters.
  return IsFloating(e.out().dtype) ? Combine<double>(e, reader, terms) : Combine<int64_t>(e, reader, terms);
}

// Loads a matrix row by row, after transposing it if the attr says so. Empty on failure.
std::vector<double> LoadMatrix(Evaluation& e, int index, std::string_view transpose) {
  const char* elements = e.Elements(index);
  if (elements == nullptr) return {};
  View view = View::Whole(e.in(index).dims);
  if (e.shapes().Flag(transpose)) {
    std::ranges::reverse(view.sizes);
    std::ranges::reverse(view.strides);
  }
  ViewReader reader(elements, ElementSize(e.in(index).dtype), view);
  std::vector<double> matrix(e.in(index).num_elements());
  if (!LoadRun<double>(e, reader, matrix)) matrix.clear();
  return matrix;
}

bool MatMul(Evaluation& e) {
  // About a tenth of a second.
  constexpr int64_t kMaxProducts = int64_t{1} << 28;
  const int64_t rows = e.out().dims[0];
  const int64_t columns = e.out().dims[1];
  const Dim products = MultiplyDims(e.in(0).num_elements(), columns);
  if (products <= 0 || products > kMaxProducts || !e.Spend(rows * columns, ElementSize(e.out().dtype))) return false;
  const std::vector<double> a = LoadMatrix(e, 0, "transpose_a");
  const std::vector<double> b = LoadMatrix(e, 1, "transpose_b");
  if (a.empty() || b.empty()) return false;
  std::vector<double> product(rows * columns);
  MultiplyMatrices(a.data(), b.data(), rows, std::ssize(a) / rows, columns, product.data());
  return StoreRun<double>(e, product);
}

}  // namespace

void AddReducingKernels(KernelTable& table) {
  table.Add({Reduce, dtypes::kIntegers, dtypes::kWideFloats}, {op::kSum, op::kProd});
  table.Add({Reduce, 0, dtypes::kWideFloats}, {op::kMean});
  table.Add({Reduce, dtypes::kReals}, {op::kMax, op::kMin});
  table.Add({Reduce, dtypes::kBool}, {op::kAll, op::kAny});
  table.Add({MatMul, 0, dtypes::kWideFloats}, {op::kMatMul});
}

}  // namespace graft
