// For each op that can work in either layout: which ports carry images, and what else turns with them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "gpu_layout/turn.h"
#include "schema/dtype.h"
#include "schema/op_table.h"

namespace graft::layout {

// What a port carries. The table spells these as their characters.
enum class Port : char {
  kPlain = '-',  // The same in both layouts, as a filter or a batch norm's statistics.
  kImage = 'x',
  kImages = 'X',      // Of outputs: all are images.
  kSmallImage = 's',  // What is left of an image without some axes. It turns if those left change their order.
  kOperand = 'b',     // Broadcast against an image, perhaps from a lower rank.
  kVector = 'v',      // One number, or one pair, for each axis.
  kSizes = 'z',       // Likewise, or only for the spatial axes: its length is not known.
  kAxes = 'a',        // Axis numbers.
  kSliceSpec = 'e',   // The begin, end or strides of a StridedSlice.
};

enum class Form : uint8_t {
  // These have a `data_format`.
  kConvolution,
  kDepthwise,
  kBatchNorm,
  kBatchNormGradient,
  kMaxPool,
  kBias,
  kOtherKernel,
  // These work on any layout, once their ports and attrs are turned.
  kGeneric,
  kPassing,  // Hands its input on, and has a part to play in the graph besides.
  kSelect,
  kIdentityN,
  kBoundary,  // An operand or an output of a call, or an argument or a result of a function.
  kReduction,
  kExpandDims,
  kSqueeze,
  kStridedSlice,
  kReshape,
  // These are not turned, but can read an image that is.
  kShape,
  kCount,
};

struct OpLayout {
  bool has_format() const { return form <= Form::kOtherKernel; }

  Form form;
  std::string_view inputs;  // A Port for each input of the OpDef.
  Port output;              // Of the first output. Any others are plain.
  std::string_view ops;
  // Those for which a GPU has a kernel in both layouts. Only for ops with a format.
  std::span<const DType> gpu_types = {};
};

// The table's rows by OpId.
std::span<const OpLayout* const> IndexOpLayouts();

// Null for an op that works only in the layout that it is given.
inline const OpLayout* FindOpLayout(OpId op) {
  static const std::span<const OpLayout* const> index = IndexOpLayouts();
  return op < index.size() ? index[op] : nullptr;
}

// Whether each element of the op's result depends only on the elements in the same place, and it has no attr about
// axes.
bool IsElementwise(OpId op);

// The attrs that hold one item for each axis, or one pair.
inline constexpr std::string_view kPerAxisAttrs[] = {"strides", "ksize", "dilations", "explicit_paddings", "shape"};

// A value of `data_format`, in both layouts.
struct Format {
  std::string_view in(Layout layout) const { return layout == Layout::kNhwc ? channels_last : channels_first; }

  std::string_view channels_last;
  std::string_view channels_first;
  int rank;  // 0 if the input's decides.
};

// Null if `data_format` does not name that layout.
const Format* FindFormat(std::string_view data_format, Layout layout);

}  // namespace graft::layout
