// The built-in functions that ask about shapes. Each is true or false only if it is so in every run.
#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "fmt/format.h"
#include "runtime/analysis/op_shapes/tensor_info.h"
#include "runtime/engine/builtins.h"
#include "runtime/engine/tensor_arguments.h"

namespace graft::fn {
namespace {

TensorInfo Inspect(Matcher& m, Value tensor) { return IsTensor(tensor) ? m.InfoOf(tensor.tensor()) : TensorInfo(); }

Value Verdict(Matcher& m, Args args, bool proven, bool refuted) {
  if (proven) return Value::Bool(true);
  m.reason().Because([&] {
    const auto shape = [&](Value tensor) { return ToString(ToShapeValue(Inspect(m, tensor), m.arena())); };
    return fmt::format("{} has the shape {}, and {} has {}", Describe(m, args[0]), shape(args[0]), Describe(m, args[1]),
                       shape(args[1]));
  });
  return refuted ? Value::Bool(false) : Value();
}

// Whether, with their last axes aligned, some known dimensions differ. `exempt` is a size of `a`'s that may.
bool Clash(const TensorInfo& a, const TensorInfo& b, Dim exempt = kUnknownDim) {
  for (int axis = -a.rank; axis < 0; ++axis) {
    if (IsKnown(a.dim(axis)) && IsKnown(b.dim(axis)) && a.dim(axis) != b.dim(axis) && a.dim(axis) != exempt)
      return true;
  }
  return false;
}

// The symbols in ascending order, and then the product of the known dimensions. Empty if that does not settle the size.
absl::InlinedVector<Dim, 4> Factors(const TensorInfo& info) {
  absl::InlinedVector<Dim, 4> factors;
  Dim product = 1;
  for (const Dim dim : info.dims()) {
    if (IsKnown(dim)) {
      product = MultiplyDims(product, dim);
    } else {
      factors.push_back(dim);
    }
  }
  std::ranges::sort(factors);
  factors.push_back(product);
  if (!info.ranked() || std::ranges::count(factors, kUnknownDim) != 0) factors.clear();
  return factors;
}

}  // namespace

Value ShapeOf(Matcher& m, Args args) {
  if (!IsTensor(args[0])) return {};
  const Value shape = ToShapeValue(m.InfoOf(args[0].tensor()), m.arena());
  if (shape.has_items()) return shape;
  m.reason().Because([&] { return fmt::format("the shape of {} is not known", Describe(m, args[0])); });
  return {};
}

Value Rank(Matcher& m, Args args) { return Len(m, {ShapeOf(m, args)}); }

Value BroadcastsInto(Matcher& m, Args args) {
  if (!IsTensor(args[0]) || !IsTensor(args[1])) return {};
  const TensorInfo small = Inspect(m, args[0]);
  if (small.rank == 0 || args[0].tensor() == args[1].tensor()) return Value::Bool(true);
  const TensorInfo large = Inspect(m, args[1]);
  return Verdict(m, args, graft::BroadcastsInto(small, large),
                 large.ranked() && (small.rank > large.rank || Clash(small, large, 1)));
}

Value VariesOnlyAlong(Matcher& m, Args args) {
  const Value fits = BroadcastsInto(m, args);
  if (!fits.is_true()) return fits;
  const TensorInfo small = Inspect(m, args[0]);
  const int rank = Inspect(m, args[1]).rank;
  if (!args[2].is(Value::Type::kInt) || args[2].integer() < -rank || args[2].integer() >= rank) return {};
  const int64_t along = args[2].integer() < 0 ? args[2].integer() : args[2].integer() - rank;
  for (int axis = -small.rank; axis < 0; ++axis) {
    if (axis != along && small.dim(axis) != 1) return Verdict(m, args, false, IsKnown(small.dim(axis)));
  }
  return fits;
}

Value SameShape(Matcher& m, Args args) {
  if (!IsTensor(args[0]) || !IsTensor(args[1])) return {};
  const TensorInfo a = Inspect(m, args[0]);
  const TensorInfo b = Inspect(m, args[1]);
  return Verdict(m, args, args[0].tensor() == args[1].tensor() || graft::SameShape(a, b),
                 a.ranked() && b.ranked() && (a.rank != b.rank || Clash(a, b)));
}

Value SameSize(Matcher& m, Args args) {
  const auto a = Factors(Inspect(m, args[0]));
  const auto b = Factors(Inspect(m, args[1]));
  return Verdict(m, args, !a.empty() && a == b, a.size() == 1 && b.size() == 1);
}

Value IsShapeOf(Matcher& m, Args args) {
  const TensorInfo listed = Inspect(m, args[0]);
  if (listed.rank != 1 || !listed.has_values()) return Value::Bool(false);
  const TensorInfo tensor = Inspect(m, args[1]);
  // Beside a size that may be 0, a -1 could stand for any other.
  const bool may_leave_one_out =
      std::ranges::count_if(listed.values(), [](Dim size) { return size > 0; }) == listed.num_values - 1;
  const auto agree = [&](Dim size, Dim dim) { return SameDim(size, dim) || (size == -1 && may_leave_one_out); };
  return Value::Bool(tensor.ranked() && std::ranges::equal(listed.values(), tensor.dims(), agree));
}

}  // namespace graft::fn
