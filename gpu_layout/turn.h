// The two layouts of an image, and how its axes move when it turns from one to the other.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "runtime/analysis/op_shapes/tensor_info.h"

namespace graft::layout {

// Channels last or second, with one to three spatial axes.
enum class Layout : uint8_t { kNhwc, kNchw };

inline constexpr int kMinImageRank = 3;
inline constexpr int kMaxImageRank = 5;

using Axes = absl::InlinedVector<int64_t, kMaxImageRank>;

constexpr bool IsImageRank(int64_t rank) { return rank >= kMinImageRank && rank <= kMaxImageRank; }
constexpr Layout Opposite(Layout layout) { return layout == Layout::kNhwc ? Layout::kNchw : Layout::kNhwc; }
constexpr std::string_view NameOf(Layout layout) { return layout == Layout::kNhwc ? "NHWC" : "NCHW"; }
// For the name of a node or a function whose value is now in that layout.
constexpr std::string_view SuffixOf(Layout layout) { return layout == Layout::kNhwc ? "_nhwc" : "_nchw"; }

// The `perm` of the Transpose that turns an image into `to`: for each new axis, the one that it was.
std::span<const int64_t> TurnOrder(Layout to, int rank);

// The reverse: for each axis, the one that it becomes.
inline std::span<const int64_t> NewAxes(Layout to, int rank) { return TurnOrder(Opposite(to), rank); }

// A tensor's dims as broadcasting sees them among images of this rank. All are unknown if its rank is.
Axes ImageDims(const TensorInfo& tensor, int rank);

Axes TurnedDims(std::span<const Dim> dims, Layout to);

// False if the turn is sure to move only axes of size 1, and so is a Reshape.
bool MovesData(std::span<const Dim> dims, Layout to);

}  // namespace graft::layout
