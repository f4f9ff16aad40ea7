#include "schema/op_facts.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"

namespace graft {
namespace {

using namespace fact;  // NOLINT(google-build-using-namespace)

// Not a fact of its own: it cancels the OpDef's `is_stateful`.
constexpr OpFacts kPure = 1U << 31;

struct Row {
  OpFacts facts;
  std::string_view ops;
};

constexpr Row kRows[] = {
    // Not flagged stateful, but they draw random numbers,
    {kEffects,
     "FractionalAvgPool FractionalMaxPool KMC2ChainInitialization KmeansPlusPlusInitialization RiscRandomUniform "
     "SamplingDataset ShuffleAndRepeatDataset ShuffleDataset DirectedInterleaveDataset "
     "ExperimentalDirectedInterleaveDataset WeightedFlatMapDataset"},
    // do I/O,
    {kEffects,
     "Abort CacheDataset CopyToMesh DatasetFromGraph DebugIdentity DebugNanCount DebugNumericSummary "
     "DebugNumericSummaryV2 ImmutableConst MatchingFiles Print ReadFile RegisterDataset RegisterDatasetV2 "
     "SnapshotChunkDataset SnapshotDataset SnapshotDatasetReader SnapshotDatasetV2 SnapshotNestedDatasetReader"},
    // keep state behind a string handle or between steps,
    {kEffects,
     "Batch BatchFunction BytesProducedStatsDataset ExperimentalBytesProducedStatsDataset "
     "ExperimentalLatencyStatsDataset LatencyStatsDataset StackClose StackPop StackPush TensorArrayCloseV2 "
     "TensorArrayConcatV2 TensorArrayGatherV2 TensorArrayReadV2 TensorArrayScatterV2 TensorArraySizeV2 "
     "TensorArraySplitV2 TensorArrayWriteV2 Unbatch UnbatchGrad"},
    // or mean something to a compiler, or to other replicas.
    {kEffects,
     "DTensorAllToAll TPUCompilationResult TPUEmbeddingActivations TPUPartitionedCall TPUPartitionedInput "
     "TPUPartitionedInputV2 TPUPartitionedOutput TPUPartitionedOutputV2 TPUReplicateMetadata TPUReplicatedInput "
     "TPUReplicatedOutput XlaAllReduce XlaClusterOutput XlaCustomCall XlaCustomCallV2 XlaOptimizationBarrier "
     "XlaReduceScatter XlaReplicaId XlaSharding"},
    {kEffects | kInPlace | kForwards, "InplaceAdd InplaceSub InplaceUpdate _ParallelConcatUpdate"},

    // Flagged stateful only to keep TensorFlow from folding them.
    {kPure, "ListDataset RangeDataset SparseTensorSliceDataset TensorDataset TensorSliceDataset"},
    {kPure | kEffectsOfCallee, "Case If StatefulPartitionedCall While"},

    {kFeedable, "Placeholder PlaceholderV2"},
    {kFeedable | kForwards, "PlaceholderWithDefault"},
    {kVariable, "VarHandleOp Variable VariableV2 _Arg"},
    {kGradientMarker | kForwards, "DebugGradientIdentity PreventGradient StopGradient"},

    {kControlFlow | kForwards, "LoopCond"},
    {kControlFlow | kForwards | kExit, "Exit RefExit"},
    {kControlFlow | kForwards | kEnter, "Enter RefEnter"},
    {kControlFlow | kForwards | kMerge, "ControlTrigger Merge RefMerge _XlaMerge"},
    {kControlFlow | kForwards | kNextIteration, "NextIteration RefNextIteration"},
    {kControlFlow | kForwards | kSwitch, "RefSwitch Switch _SwitchN"},

    // Always, or when they have nothing to do.
    {kForwards,
     "AddN All Any Bitcast BroadcastTo Cast CheckNumerics CheckNumericsV2 Concat ConcatV2 Conj ConjugateTranspose Copy "
     "CopyHost DebugIdentity DebugIdentityV2 EnsureShape ExpandDims GuaranteeConst Identity IdentityN Max Mean Min "
     "MirrorPad Pack Pad PadV2 Print Prod RefIdentity Reshape Reverse ReverseV2 Slice Split SplitV Squeeze "
     "StridedSlice Sum Tile Transpose Unpack _ArrayToList _ListToArray"},

    // For some dtypes only: see Kind::facts.
    {kCommutative,
     "Add AddN AddV2 BitwiseAnd BitwiseOr BitwiseXor Equal LogicalAnd LogicalOr Maximum Minimum Mul NotEqual "
     "SquaredDifference"},
};

using FactTable = absl::flat_hash_map<std::string_view, OpFacts>;

const FactTable* MakeTable() {
  auto* table = new FactTable();
  for (const Row& row : kRows) {
    for (const std::string_view op : absl::StrSplit(row.ops, ' ')) (*table)[op] |= row.facts;
  }
  return table;
}

}  // namespace

OpFacts FactsOfOp(std::string_view name, bool is_stateful) {
  static const FactTable* const table = MakeTable();
  const auto row = table->find(name);
  OpFacts facts = row == table->end() ? 0 : row->second;
  if (is_stateful && (facts & kPure) == 0) facts |= kEffects;
  return facts & ~kPure;
}

bool CommutesFor(std::string_view op, DType type) {
  const DTypeClass category = InfoOf(type).category;
  // Float Maximum and Minimum return one particular operand for zeros of two signs.
  if (op == "Maximum" || op == "Minimum") return IsInteger(type);
  // Strings are joined, and a fused multiply-add rounds the two orders of a complex product differently.
  if (op == "Add" || op == "AddN") return category != DTypeClass::kString && category != DTypeClass::kOther;
  if (op == "Mul" || op == "SquaredDifference") return category != DTypeClass::kComplex;
  return true;
}

InternalAttr ClassifyInternalAttr(std::string_view name) {
  if (name == "_output_shapes" || name == "_user_specified_name" || name == "_has_manual_control_dependencies") {
    return InternalAttr::kHint;
  }
  if (name == "_class") return InternalAttr::kColocation;
  if (name == "_gradient_op_type") return InternalAttr::kGradientMarker;
  return InternalAttr::kOther;
}

bool DescribesResult(std::string_view attr_name) {
  return attr_name == "output_types" || attr_name == "output_shapes" || attr_name == "metadata";
}

}  // namespace graft
