#include "gpu_layout/op_table.h"

#include <vector>

#include "absl/strings/str_split.h"
#include "schema/elementwise_ops.h"

namespace graft::layout {
namespace {

using enum Form;
using enum Port;

constexpr DType kAllFloats[] = {DType::kHalf, DType::kBfloat16, DType::kFloat, DType::kDouble};
constexpr DType kNarrowFloats[] = {DType::kHalf, DType::kBfloat16, DType::kFloat};
constexpr DType kHalfAndFloat[] = {DType::kHalf, DType::kFloat};

constexpr OpLayout kTable[] = {
    {kConvolution, "x-", kImage, "Conv Conv2D Conv3D", kAllFloats},
    {kConvolution, "v-x", kImage, "Conv2DBackpropInput Conv3DBackpropInputV2", kAllFloats},
    {kConvolution, "x-x", kPlain, "Conv2DBackpropFilter Conv3DBackpropFilterV2", kAllFloats},
    {kDepthwise, "x-", kImage, "DepthwiseConv2dNative", kAllFloats},
    {kDepthwise, "v-x", kImage, "DepthwiseConv2dNativeBackpropInput", kAllFloats},
    {kDepthwise, "x-x", kPlain, "DepthwiseConv2dNativeBackpropFilter", kAllFloats},
    {kBatchNorm, "x----", kImage, "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", kNarrowFloats},
    {kBatchNormGradient, "xx---", kImage, "FusedBatchNormGrad FusedBatchNormGradV2", kNarrowFloats},
    {kBatchNormGradient, "xx----", kImage, "FusedBatchNormGradV3", kNarrowFloats},
    {kMaxPool, "x", kImage, "MaxPool", kAllFloats},
    {kMaxPool, "xvv", kImage, "MaxPoolV2", kAllFloats},
    {kMaxPool, "xxx", kImage, "MaxPoolGrad MaxPoolGradGrad", kAllFloats},
    {kMaxPool, "xxxvv", kImage, "MaxPoolGradV2 MaxPoolGradGradV2", kAllFloats},
    {kMaxPool, "x", kImage, "MaxPool3D", kNarrowFloats},
    {kMaxPool, "xxx", kImage, "MaxPool3DGrad MaxPool3DGradGrad", kNarrowFloats},
    {kBias, "x-", kImage, "BiasAdd", kAllFloats},
    {kBias, "x", kPlain, "BiasAddGrad", kAllFloats},
    {kOtherKernel, "x", kImage, "AvgPool", kAllFloats},
    {kOtherKernel, "vx", kImage, "AvgPoolGrad", kAllFloats},
    {kOtherKernel, "x", kImage, "AvgPool3D", kNarrowFloats},
    {kOtherKernel, "vx", kImage, "AvgPool3DGrad", kNarrowFloats},
    {kOtherKernel, "x", kImage, "DepthToSpace SpaceToDepth", kHalfAndFloat},

    // And all of kUnaryElementwise.
    {kGeneric, "x", kImage, "AddN FakeQuantWithMinMaxArgs Identity PreventGradient Snapshot StopGradient"},
    {kPassing, "x", kImage, "EnsureShape Enter Exit Merge NextIteration"},
    {kGeneric, "x--", kImage, "FakeQuantWithMinMaxVars"},
    {kGeneric, "xx", kImage,
     "EluGrad InvGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SeluGrad SigmoidGrad SoftplusGrad "
     "SoftsignGrad SqrtGrad TanhGrad"},
    // And all of kBinaryElementwise.
    {kGeneric, "bb", kImage, "Equal NotEqual"},
    {kGeneric, "bbb", kImage, "SelectV2"},
    {kGeneric, "xbb", kImage, "ClipByValue"},
    {kGeneric, "bv", kImage, "BroadcastTo"},
    {kGeneric, "v-", kImage, "Fill"},
    {kGeneric, "xv", kImage, "MirrorPad Pad Tile"},
    {kGeneric, "xv-", kImage, "PadV2"},
    {kGeneric, "xvv", kImage, "Slice"},
    {kGeneric, "xa", kImage, "ConcatV2 Cumprod Cumsum ReverseV2"},
    {kGeneric, "ax", kImage, "Concat"},
    {kGeneric, "ax", kImages, "Split"},
    {kGeneric, "x-a", kImages, "SplitV"},
    {kGeneric, "x-", kImages, "Switch"},
    {kSelect, "xxx", kImage, "Select"},
    {kIdentityN, "x", kImages, "IdentityN"},
    {kReduction, "xa", kSmallImage, "All Any ArgMax ArgMin EuclideanNorm Max Mean Min Prod Sum"},
    {kExpandDims, "sa", kImage, "ExpandDims"},
    {kSqueeze, "x", kSmallImage, "Squeeze"},
    {kStridedSlice, "xeee", kSmallImage, "StridedSlice"},
    {kStridedSlice, "veees", kImage, "StridedSliceGrad"},
    {kReshape, "-v", kImage, "Reshape"},

    {kShape, "x", kPlain, "Shape ShapeN"},
    {kCount, "x", kPlain, "Rank Size"},
};

constexpr Format kFormats[] = {{"NHWC", "NCHW", 4}, {"NDHWC", "NCDHW", 5}, {"CHANNELS_LAST", "CHANNELS_FIRST", 0}};

}  // namespace

std::span<const OpLayout* const> IndexOpLayouts() {
  static const auto* const index = [] {
    const OpTable catalogue;
    auto* rows = new std::vector<const OpLayout*>(catalogue.size());
    for (const OpLayout& row : kTable) {
      for (const std::string_view name : absl::StrSplit(row.ops, ' ')) {
        if (const auto op = catalogue.Find(name)) (*rows)[*op] = &row;
      }
    }
    for (const OpId op : op::kUnaryElementwise) (*rows)[op] = (*rows)[op::kIdentity];
    for (const OpId op : op::kBinaryElementwise) (*rows)[op] = (*rows)[op::kEqual];
    return rows;
  }();
  return *index;
}

bool IsElementwise(OpId op) {
  const OpLayout* row = FindOpLayout(op);
  return row != nullptr && row->form == kGeneric && row->output == kImage &&
         row->inputs.find_first_not_of("xb") == std::string_view::npos;
}

const Format* FindFormat(std::string_view data_format, Layout layout) {
  for (const Format& format : kFormats) {
    if (format.in(layout) == data_format) return &format;
  }
  return nullptr;
}

}  // namespace graft::layout
