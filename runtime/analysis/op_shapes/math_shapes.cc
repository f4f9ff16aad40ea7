// Reductions, matrix products and losses.
#include <algorithm>
#include <array>

#include "runtime/analysis/op_shapes/inference.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

void Reduce(Inference& c) {
  const TensorInfo& input = c.in(0);
  const TensorInfo& axes = c.in(1);
  const bool keep_dims = c.Flag("keep_dims");
  if (!input.ranked() || axes.rank > 1) return;
  if (!axes.fully_valued()) return keep_dims ? c.SetRank(0, input.rank) : void();
  constexpr Dim kReduced = -1;
  Dims dims = DimsOf(input);
  for (const Dim listed : axes.values()) {
    const auto axis = NormalizeAxis(listed, input.rank);
    if (!axis || dims[*axis] == kReduced) return;
    dims[*axis] = kReduced;
  }
  if (keep_dims) std::ranges::replace(dims, kReduced, 1);
  dims.erase(std::remove(dims.begin(), dims.end(), kReduced), dims.end());
  c.Set(0, dims);
}

void ArgReduce(Inference& c) {
  const auto axis = NormalizeAxis(c.Scalar(1), c.in(0).rank);
  if (axis) c.Set(0, DimsWithout(c.in(0), *axis));
}

void SegmentReduce(Inference& c) {
  if (c.in(0).rank < 1) return;
  Dims dims = DimsOf(c.in(0));
  dims[0] = kUnknownDim;
  c.Set(0, dims);
}

void UnsortedSegmentReduce(Inference& c) {
  if (!c.in(1).ranked() || c.in(0).rank < c.in(1).rank) return;
  Dims dims = {c.Scalar(2)};
  dims.insert(dims.end(), c.in(0).dims().begin() + c.in(1).rank, c.in(0).dims().end());
  c.Set(0, dims);
}

// Appends the rows and columns of the product of the two inputs' last two axes.
void SetProduct(Inference& c, Dims batch, bool transpose_a, bool transpose_b) {
  Dim inner = c.in(0).dim(transpose_a ? -2 : -1);
  if (!Unify(inner, c.in(1).dim(transpose_b ? -1 : -2))) return;
  batch.push_back(c.in(0).dim(transpose_a ? -1 : -2));
  batch.push_back(c.in(1).dim(transpose_b ? -2 : -1));
  c.Set(0, batch);
}

void MatMul(Inference& c) {
  const auto is_matrix = [](const TensorInfo& operand) { return !operand.ranked() || operand.rank == 2; };
  if (is_matrix(c.in(0)) && is_matrix(c.in(1))) SetProduct(c, {}, c.Flag("transpose_a"), c.Flag("transpose_b"));
}

void BatchMatMul(Inference& c) {
  Dims batch;
  for (const TensorInfo* operand : c.inputs) {
    if (operand->rank < 2 || !Broadcast(batch, operand->dims().first(operand->rank - 2))) return;
  }
  SetProduct(c, batch, c.Flag("adj_x"), c.Flag("adj_y"));
}

void Einsum(Inference& c) {
  constexpr std::string_view kEllipsis = "...";
  const std::string_view equation = c.Text("equation");
  const size_t arrow = equation.find("->");
  if (arrow == std::string_view::npos || equation.find(' ') != std::string_view::npos) return;
  std::array<Dim, 256> sizes{};
  sizes.fill(kUnknownDim);
  Dims batch;
  std::string_view operands = equation.substr(0, arrow);
  for (const TensorInfo* input : c.inputs) {
    const std::string_view labels = operands.substr(0, operands.find(','));
    operands.remove_prefix(std::min(labels.size() + 1, operands.size()));
    const size_t dots = labels.find(kEllipsis);
    const bool has_batch = dots != std::string_view::npos;
    const std::string_view before = labels.substr(0, dots);
    const std::string_view after = has_batch ? labels.substr(dots + kEllipsis.size()) : std::string_view();
    const int64_t spare = input->rank - std::ssize(before) - std::ssize(after);
    if (has_batch && (spare < 0 || !Broadcast(batch, input->dims().subspan(before.size(), spare)))) return;
    int64_t axis = 0;
    for (const unsigned char label : before) Unify(sizes[label], input->dim(axis++));
    axis = -std::ssize(after);
    for (const unsigned char label : after) Unify(sizes[label], input->dim(axis++));
  }
  Dims dims;
  for (std::string_view rest = equation.substr(arrow + 2); !rest.empty();) {
    const bool at_batch = rest.starts_with(kEllipsis);
    if (at_batch) {
      dims.insert(dims.end(), batch.begin(), batch.end());
    } else {
      dims.push_back(sizes[static_cast<unsigned char>(rest[0])]);
    }
    rest.remove_prefix(at_batch ? kEllipsis.size() : 1);
  }
  c.Set(0, dims);
}

void CrossEntropy(Inference& c) {
  Dims dims = DimsOf(c.in(0));
  if (!c.in(0).ranked() || !c.in(1).ranked() || !Broadcast(dims, c.in(1).dims()) || dims.size() != 2) {
    dims.assign(2, kUnknownDim);
  }
  c.Set(0, {dims[0]});
  c.Set(1, dims);
}

void SparseCrossEntropy(Inference& c) {
  c.Set(0, {c.in(0).dim(0)});
  c.Set(1, {c.in(0).dim(0), c.in(0).dim(1)});
}

}  // namespace

void AddMathShapes(ShapeTable& table) {
  table.Add(Reduce, {op::kAll, op::kAny, op::kEuclideanNorm, op::kMax, op::kMean, op::kMin, op::kProd, op::kSum});
  table.Add(ArgReduce, {op::kArgMax, op::kArgMin});
  table.Add(SegmentReduce, {op::kSegmentMax, op::kSegmentMean, op::kSegmentMin, op::kSegmentProd, op::kSegmentSum,
                            op::kSparseSegmentMean, op::kSparseSegmentMeanGrad, op::kSparseSegmentSqrtN,
                            op::kSparseSegmentSum, op::kSparseSegmentSumGrad});
  table.Add(UnsortedSegmentReduce,
            {op::kUnsortedSegmentMax, op::kUnsortedSegmentMin, op::kUnsortedSegmentProd, op::kUnsortedSegmentSum});
  table.Add(MatMul, {op::kMatMul, op::k_FusedMatMul});
  table.Add(BatchMatMul, {op::kBatchMatMul, op::kBatchMatMulV2, op::kBatchMatMulV3});
  table.Add(Einsum, {op::kEinsum});
  table.Add(CrossEntropy, {op::kSoftmaxCrossEntropyWithLogits});
  table.Add(SparseCrossEntropy, {op::kSparseSoftmaxCrossEntropyWithLogits});
}

}  // namespace graft
