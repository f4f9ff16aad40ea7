// Ops that take parts of an array.
#include <algorithm>

#include "runtime/analysis/op_shapes/inference.h"
#include "runtime/analysis/op_shapes/strided_slice.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

bool IsOutside(Dim extent, Dim dim) { return IsKnown(extent) && (extent < 0 || (IsKnown(dim) && extent > dim)); }

void StridedSlice(Inference& c) {
  if (const auto slice = ResolveStridedSlice(c)) c.Set(0, slice->output);
}

void Slice(Inference& c) {
  const TensorInfo& input = c.in(0);
  auto sizes = c.Vector(2);
  if (!sizes) return input.ranked() && !c.in(2).fully_shaped() ? c.SetRank(0, input.rank) : void();
  Dim rank = std::ssize(*sizes);
  if ((input.ranked() && input.rank != rank) || c.in(1).rank == 0 || c.in(1).rank > 1) return;
  if (!Unify(rank, c.in(1).dim(0))) return;
  for (int axis = 0; axis < rank; ++axis) {
    const Dim begin = c.in(1).value(axis);
    if (IsOutside(begin, input.dim(axis))) return;
    const Dim rest = IsKnown(begin) ? AddDims(input.dim(axis), -begin) : kUnknownDim;
    Dim& size = (*sizes)[axis];
    if (size == -1) size = rest;
    if (IsKnown(size) && IsKnown(rest) && size > rest) return;
  }
  c.Set(0, *sizes);
}

void Unpack(Inference& c) {
  const auto axis = NormalizeAxis(c.Int("axis"), c.in(0).rank);
  Dim count = c.num_outputs();
  if (!axis || !Unify(count, c.in(0).dim(*axis))) return;
  c.Set(0, DimsWithout(c.in(0), *axis));
  std::ranges::fill(c.outputs, c.outputs[0]);
}

void Split(Inference& c) {
  const auto axis = NormalizeAxis(c.Scalar(0), c.in(1).rank);
  if (!axis) return;
  Dims dims = DimsOf(c.in(1));
  Dim& size = dims[*axis];
  if (IsKnown(size) && size % c.num_outputs() != 0) return;
  size = IsKnown(size) ? size / c.num_outputs() : kUnknownDim;
  c.Set(0, dims);
  std::ranges::fill(c.outputs, c.outputs[0]);
}

void SplitV(Inference& c) {
  const auto axis = NormalizeAxis(c.Scalar(2), c.in(0).rank);
  auto sizes = c.Vector(1);
  if (!axis || !sizes || std::ssize(*sizes) != c.num_outputs()) return;
  Dims dims = DimsOf(c.in(0));
  const auto rest = std::ranges::find(*sizes, -1);
  if (rest != sizes->end()) *rest = 0;
  Dim total = 0;
  for (const Dim size : *sizes) {
    if (IsOutside(size, dims[*axis])) return;
    total = AddDims(total, size);
  }
  if (rest != sizes->end()) {
    *rest = IsKnown(total) ? AddDims(dims[*axis], -total) : kUnknownDim;
  } else if (!Unify(total, dims[*axis])) {
    return;
  }
  for (int port = 0; port < c.num_outputs(); ++port) {
    dims[*axis] = (*sizes)[port];
    c.Set(port, dims);
  }
}

void GatherAlong(Inference& c, const TensorInfo& params, Dim given_axis, int64_t batch_dims) {
  const TensorInfo& indices = c.in(1);
  const auto axis = NormalizeAxis(given_axis, params.rank);
  if (!axis || !indices.ranked() || batch_dims < 0 || batch_dims > std::min<int>(*axis, indices.rank)) return;
  Dims dims = DimsOf(params);
  for (int i = 0; i < batch_dims; ++i) {
    if (!Unify(dims[i], indices.dim(i))) return;
  }
  dims.insert(dims.erase(dims.begin() + *axis), indices.dims().begin() + batch_dims, indices.dims().end());
  c.Set(0, dims);
}

void Gather(Inference& c) { GatherAlong(c, c.in(0), 0, 0); }
void GatherV2(Inference& c) { GatherAlong(c, c.in(0), c.Scalar(2), c.Int("batch_dims")); }
void ResourceGather(Inference& c) {
  if (c.in(0).variable != nullptr) GatherAlong(c, *c.in(0).variable, c.Int("batch_dims"), c.Int("batch_dims"));
}

void GatherNd(Inference& c) {
  const Dim depth = c.in(1).dim(-1);
  if (!IsKnown(depth) || depth > c.in(0).rank) return;
  Dims dims = DimsOf(c.in(1));
  dims.pop_back();
  dims.insert(dims.end(), c.in(0).dims().begin() + depth, c.in(0).dims().end());
  c.Set(0, dims);
}

void TopK(Inference& c) {
  if (c.in(0).rank < 1) return;
  Dims dims = DimsOf(c.in(0));
  dims.back() = c.Scalar(1);
  c.Set(0, dims);
  c.Set(1, dims);
}

void Where(Inference& c) { c.Set(0, {kUnknownDim, c.in(0).ranked() ? c.in(0).rank : kUnknownDim}); }

void Unique(Inference& c) {
  c.SetRank(0, 1);
  c.Set(1, {c.in(0).dim(0)});
}

void SparseReshape(Inference& c) {
  c.Set(0, {c.in(0).dim(0), c.in(2).dim(0)});
  c.Set(1, {c.in(2).dim(0)});
}

void SparseFillEmptyRows(Inference& c) {
  c.Set(0, {kUnknownDim, c.in(2).dim(0)});
  for (int port = 1; port < c.num_outputs(); ++port) c.SetRank(port, 1);
}

}  // namespace

void AddSliceShapes(ShapeTable& table) {
  table.Add(StridedSlice, {op::kStridedSlice});
  table.Add(Slice, {op::kSlice});
  table.Add(Unpack, {op::kUnpack});
  table.Add(Split, {op::kSplit});
  table.Add(SplitV, {op::kSplitV});
  table.Add(Gather, {op::kGather});
  table.Add(GatherV2, {op::kGatherV2});
  table.Add(ResourceGather, {op::kResourceGather});
  table.Add(GatherNd, {op::kGatherNd});
  table.Add(TopK, {op::kTopKV2});
  table.Add(Where, {op::kWhere});
  table.Add(Unique, {op::kUnique});
  table.Add(SparseReshape, {op::kSparseReshape});
  table.Add(SparseFillEmptyRows, {op::kSparseFillEmptyRows});
}

}  // namespace graft
