#include "runtime/analysis/op_shapes/tensor_info.h"

#include <algorithm>
#include <cstring>

#include "schema/constant.h"

namespace graft {
namespace {

bool CoversEach(std::span<const Dim> general, std::span<const Dim> specific) {
  return std::ranges::equal(general, specific, [](Dim a, Dim b) { return a == kUnknownDim || a == b; });
}

const Dim* JoinEach(std::span<const Dim> a, std::span<const Dim> b, Arena& arena) {
  if (CoversEach(a, b)) return a.data();
  const std::span<Dim> joined = arena.Allocate<Dim>(a.size());
  for (size_t i = 0; i < a.size(); ++i) joined[i] = a[i] == b[i] ? a[i] : kUnknownDim;
  return joined.data();
}

}  // namespace

bool AllKnown(std::span<const Dim> dims) { return std::ranges::all_of(dims, IsKnown); }

Dim AddDims(Dim a, Dim b) {
  if (a == 0) return b;
  if (b == 0) return a;
  Dim sum = 0;
  return IsKnown(a) && IsKnown(b) && !__builtin_add_overflow(a, b, &sum) && IsKnown(sum) ? sum : kUnknownDim;
}

Dim MultiplyDims(Dim a, Dim b) {
  if (a == 1 || b == 0) return b;
  if (b == 1 || a == 0) return a;
  Dim product = 0;
  const bool known = IsKnown(a) && IsKnown(b) && !__builtin_mul_overflow(a, b, &product) && IsKnown(product);
  return known ? product : kUnknownDim;
}

Dim Product(std::span<const Dim> dims) {
  Dim product = 1;
  for (const Dim dim : dims) product = MultiplyDims(product, dim);
  return product;
}

TensorInfo DescribeConstant(const Constant& constant, Arena& arena) {
  if (constant.dims.size() > kMaxRank) return {};
  TensorInfo info{.dim_data = constant.dims.data(), .rank = static_cast<int16_t>(constant.dims.size())};
  if (constant.dtype != DType::kInt32 && constant.dtype != DType::kInt64) return info;
  const int64_t count = constant.num_elements();
  if (count > kMaxTrackedValues) return info;
  const std::span<Dim> values = arena.Allocate<Dim>(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t element = ElementAt(constant, i).integer();
    values[i] = IsKnown(element) ? element : kUnknownDim;
  }
  info.value_data = values.data();
  info.num_values = static_cast<int16_t>(count);
  return info;
}

Constant ToConstant(const TensorInfo& info, DType type, Arena& arena) {
  const size_t size = InfoOf(type).size;
  const std::span<char> bytes = arena.Allocate<char>(info.values().size() * size);
  for (size_t i = 0; i < info.values().size(); ++i) std::memcpy(&bytes[i * size], &info.value_data[i], size);
  return {type, info.dims(), {bytes.data(), bytes.size()}};
}

TensorInfo DescribeShape(Value shape, Arena& arena) {
  if (!shape.is(Value::Type::kShape) || !shape.has_items() || shape.items().size() > kMaxRank) return {};
  const std::span<Dim> dims = arena.Allocate<Dim>(shape.items().size());
  std::ranges::transform(shape.items(), dims.begin(),
                         [](Value dim) { return dim.known() && dim.integer() >= 0 ? dim.integer() : kUnknownDim; });
  return {.dim_data = dims.data(), .rank = static_cast<int16_t>(dims.size())};
}

Value ToShapeValue(const TensorInfo& info, Arena& arena) {
  if (!info.ranked()) return Value::UnrankedShape();
  const std::span<Value> dims = arena.Allocate<Value>(info.rank);
  std::ranges::transform(info.dims(), dims.begin(), [](Dim dim) { return IsKnown(dim) ? Value::Int(dim) : Value(); });
  return Value::Shape(dims);
}

bool SameShape(const TensorInfo& a, const TensorInfo& b) {
  if (a.rank != b.rank) return false;
  if (!a.ranked()) return a.shape_symbol != 0 && a.shape_symbol == b.shape_symbol;
  return std::ranges::equal(a.dims(), b.dims(), SameDim);
}

bool BroadcastsInto(const TensorInfo& operand, const TensorInfo& target) {
  if (operand.rank == 0) return true;
  if (!operand.ranked()) return SameShape(operand, target);
  if (operand.rank > target.rank) return false;
  for (int axis = -operand.rank; axis < 0; ++axis) {
    if (operand.dim(axis) != 1 && !SameDim(operand.dim(axis), target.dim(axis))) return false;
  }
  return true;
}

bool Covers(const TensorInfo& general, const TensorInfo& specific) {
  if (general.variable != nullptr && general.variable != specific.variable) return false;
  if (!general.ranked()) return general.shape_symbol == 0 || SameShape(general, specific);
  return specific.ranked() && CoversEach(general.dims(), specific.dims()) &&
         (!general.has_values() || CoversEach(general.values(), specific.values()));
}

TensorInfo Join(const TensorInfo& a, const TensorInfo& b, Arena& arena) {
  if (a.rank != b.rank) return {};
  if (!a.ranked()) return SameShape(a, b) ? a.ShapeOnly() : TensorInfo();
  TensorInfo joined{.dim_data = JoinEach(a.dims(), b.dims(), arena), .rank = a.rank};
  if (a.variable == b.variable) joined.variable = a.variable;
  if (a.has_values() && b.has_values() && SameShape(a, b)) {
    joined.value_data = JoinEach(a.values(), b.values(), arena);
    joined.num_values = a.num_values;
  }
  return joined;
}

}  // namespace graft
