// Ops that read or update variables, draw random numbers, or yield handles and summaries.
#include <algorithm>

#include "runtime/analysis/op_shapes/inference.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

void Scalars(Inference& c) { std::ranges::fill(c.outputs, TensorInfo{.rank = 0}); }

void ReadVariable(Inference& c) {
  if (c.in(0).variable != nullptr) c.SetLike(0, *c.in(0).variable);
}

// The handle is a vector, and the flow a scalar.
void TensorArray(Inference& c) { c.Set(1, {}); }

}  // namespace

void AddStateShapes(ShapeTable& table) {
  table.Add(ReadVariable, {op::kReadVariableOp});
  table.Add(TensorArray, {op::kTensorArrayV3});
  // clang-format off
  table.Add(LikeInput<0>, {
      op::kAssign, op::kAssignAdd, op::kAssignSub, op::kApplyAdadelta, op::kApplyAdagrad, op::kApplyAdam,
      op::kApplyFtrl, op::kApplyGradientDescent, op::kApplyMomentum, op::kApplyRMSProp, op::kScatterAdd,
      op::kScatterSub, op::kScatterUpdate, op::kInplaceAdd, op::kInplaceSub, op::kInplaceUpdate});
  table.Add(LikeInput<1>, {op::kStackPushV2});
  table.Add(ShapeFromInput<0>, {
      op::kRandomStandardNormal, op::kRandomUniform, op::kRandomUniformInt, op::kTruncatedNormal,
      op::kStatelessRandomNormal, op::kStatelessRandomNormalV2, op::kStatelessRandomUniform,
      op::kStatelessRandomUniformFullIntV2, op::kStatelessRandomUniformInt, op::kStatelessRandomUniformIntV2,
      op::kStatelessRandomUniformV2, op::kStatelessTruncatedNormal, op::kStatelessTruncatedNormalV2});
  table.Add(Scalars, {
      op::kL2Loss, op::kVarIsInitializedOp, op::kIsVariableInitialized, op::kHashTableV2, op::kLookupTableSizeV2,
      op::kOptionalFromValue, op::kOptionalHasValue, op::kOptionalNone, op::kShardedFilename, op::kReadFile,
      op::kHistogramSummary, op::kMergeSummary, op::kScalarSummary, op::kStringFormat, op::kTensorArraySizeV3,
      op::kEmptyTensorList, op::kTensorListFromTensor, op::kTensorListLength, op::kTensorListPushBack,
      op::kTensorListReserve, op::kTensorListSetItem, op::kTimestamp});
  // clang-format on
}

}  // namespace graft
