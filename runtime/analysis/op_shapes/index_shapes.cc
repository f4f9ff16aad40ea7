// Ops that compute shapes, axes and offsets. Their functions give the elements too, as far as those are known.
#include <algorithm>

#include "runtime/analysis/op_shapes/inference.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

void SetShapeOf(Inference& c, int port, const TensorInfo& tensor) {
  tensor.ranked() ? c.SetVector(port, tensor.dims()) : c.SetRank(port, 1);
}

void Shape(Inference& c) {
  for (int port = 0; port < c.num_outputs(); ++port) SetShapeOf(c, port, c.in(port));
}

void VariableShape(Inference& c) { SetShapeOf(c, 0, c.in(0).variable != nullptr ? *c.in(0).variable : TensorInfo()); }
void Size(Inference& c) { c.SetValues(0, {}, {c.in(0).num_elements()}); }
void Rank(Inference& c) { c.SetValues(0, {}, {c.in(0).ranked() ? c.in(0).rank : kUnknownDim}); }

void Range(Inference& c) {
  const Dim start = c.Scalar(0);
  const Dim delta = c.Scalar(2);
  const Dim distance = IsKnown(start) ? AddDims(c.Scalar(1), -start) : kUnknownDim;
  if (delta == 1) return c.Set(0, {distance});
  if (!IsKnown(distance) || !IsKnown(delta)) return c.SetRank(0, 1);
  if (delta == 0 || (distance != 0 && (distance < 0) != (delta < 0))) return;
  c.Set(0, {distance == 0 ? 0 : ((std::abs(distance) - 1) / std::abs(delta)) + 1});
}

void InvertPermutation(Inference& c) {
  const TensorInfo& permutation = c.in(0);
  if (permutation.rank != 1 || !permutation.fully_valued()) return c.Set(0, {permutation.dim(0)});
  Dims inverse(permutation.num_values, kUnknownDim);
  for (int i = 0; i < permutation.num_values; ++i) {
    const Dim target = permutation.value(i);
    if (target < 0 || target >= permutation.num_values || IsKnown(inverse[target])) return;
    inverse[target] = i;
  }
  c.SetVector(0, inverse);
}

// The elements of a vector input, unless one is negative.
std::optional<Dims> Sizes(const Inference& c, int index) {
  auto sizes = c.Vector(index);
  if (sizes && std::ranges::any_of(*sizes, [](Dim size) { return IsKnown(size) && size < 0; })) sizes.reset();
  return sizes;
}

void BroadcastArgs(Inference& c) {
  auto dims = Sizes(c, 0);
  const auto other = Sizes(c, 1);
  dims && other && Broadcast(*dims, *other) ? c.SetVector(0, *dims) : c.SetRank(0, 1);
}

void BroadcastGradientArgs(Inference& c) {
  c.SetRank(0, 1);
  c.SetRank(1, 1);
  const std::optional<Dims> operands[] = {Sizes(c, 0), Sizes(c, 1)};
  if (!operands[0] || !operands[1]) return;
  // Unless the shapes are equal, every axis of size 1 is listed, even one that is 1 in the result too.
  const bool equal = std::ranges::equal(*operands[0], *operands[1], SameDim);
  Dims result = *operands[0];
  if (!equal && (!AllKnown(result) || !AllKnown(*operands[1]) || !Broadcast(result, *operands[1]))) return;
  Dims padded[] = {*operands[0], *operands[1]};
  for (Dims& dims : padded) dims.insert(dims.begin(), result.size() - dims.size(), 1);
  for (int port = 0; port < 2; ++port) {
    Dims axes;
    for (int axis = 0; !equal && axis < std::ssize(result); ++axis) {
      if (padded[port][axis] == 1) axes.push_back(axis);
    }
    c.SetVector(port, axes);
  }
}

void ConcatOffset(Inference& c) {
  for (int port = 0; port < c.num_outputs(); ++port) c.SetLike(port, c.in(port + 1));
  auto common = c.Vector(1);
  const auto axis = common ? NormalizeAxis(c.Scalar(0), static_cast<int>(common->size())) : std::nullopt;
  if (!common || !axis) return;
  Dims offsets(common->size(), 0);
  for (int port = 0; port < c.num_outputs(); ++port) {
    const auto sizes = c.Vector(port + 1);
    (*common)[*axis] = kUnknownDim;
    if (!sizes || !std::ranges::equal(*common, *sizes, Unify)) return;
    c.SetVector(port, offsets);
    offsets[*axis] = AddDims(offsets[*axis], (*sizes)[*axis]);
  }
}

void ListDiff(Inference& c) {
  c.SetRank(0, 1);
  c.SetRank(1, 1);
  if (c.in(0).rank != 1 || c.in(1).rank != 1 || !c.in(0).fully_valued() || !c.in(1).fully_valued()) return;
  Dims kept;
  Dims positions;
  for (int i = 0; i < c.in(0).num_values; ++i) {
    if (std::ranges::count(c.in(1).values(), c.in(0).value(i)) != 0) continue;
    kept.push_back(c.in(0).value(i));
    positions.push_back(i);
  }
  c.SetVector(0, kept);
  c.SetVector(1, positions);
}

}  // namespace

void AddIndexShapes(ShapeTable& table) {
  table.Add(Shape, {op::kShape, op::kShapeN});
  table.Add(VariableShape, {op::kVariableShape});
  table.Add(Size, {op::kSize});
  table.Add(Rank, {op::kRank});
  table.Add(Range, {op::kRange});
  table.Add(InvertPermutation, {op::kInvertPermutation});
  table.Add(BroadcastArgs, {op::kBroadcastArgs});
  table.Add(BroadcastGradientArgs, {op::kBroadcastGradientArgs});
  table.Add(ConcatOffset, {op::kConcatOffset});
  table.Add(ListDiff, {op::kListDiff});
}

}  // namespace graft
