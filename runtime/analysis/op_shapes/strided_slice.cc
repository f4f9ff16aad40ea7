#include "runtime/analysis/op_shapes/strided_slice.h"

#include <algorithm>
#include <bit>

namespace graft {
namespace {

// The masks have 32 bits, and one may go to an implied ellipsis.
constexpr size_t kMaxSpecLength = 31;

struct AxisRange {
  Dim begin = kUnknownDim;
  Dim size = kUnknownDim;
};

// A masked bound is nullopt.
AxisRange ResolveRange(Dim dim, std::optional<Dim> begin, std::optional<Dim> end, Dim stride) {
  if (stride == 1 && begin.value_or(0) == 0 && !end) return {0, dim};
  if (!AllKnown(Items<Dim>{dim, begin.value_or(0), end.value_or(0), stride})) return {};
  const Dim lowest = stride > 0 ? 0 : -1;
  const Dim highest = lowest + dim;
  const auto clamp = [&](Dim index) { return std::clamp(index < 0 ? index + dim : index, lowest, highest); };
  const Dim first = begin ? clamp(*begin) : (stride > 0 ? lowest : highest);
  const Dim last = end ? clamp(*end) : (stride > 0 ? highest : lowest);
  const Dim distance = stride > 0 ? last - first : first - last;
  return {first, distance <= 0 ? 0 : ((distance - 1) / std::abs(stride)) + 1};
}

}  // namespace

std::optional<ResolvedSlice> ResolveStridedSlice(const Inference& c) {
  const TensorInfo& input = c.in(0);
  const auto begins = c.Vector(1);
  const auto ends = c.Vector(2);
  const auto strides = c.Vector(3);
  if (!input.ranked() || !begins || !ends || !strides) return std::nullopt;
  const size_t length = begins->size();
  if (ends->size() != length || strides->size() != length || length > kMaxSpecLength) return std::nullopt;

  const auto mask = [&](std::string_view name) { return static_cast<uint32_t>(c.Int(name)); };
  const uint32_t in_spec = (1U << length) - 1;
  if (std::popcount(mask("ellipsis_mask")) > 1) return std::nullopt;
  const uint32_t ellipsis = mask("ellipsis_mask") & in_spec;
  const uint32_t new_axes = mask("new_axis_mask") & in_spec & ~ellipsis;
  const uint32_t shrunk = mask("shrink_axis_mask");
  const uint32_t open_begin = mask("begin_mask");
  const uint32_t open_end = mask("end_mask");
  const int spare_axes = input.rank - std::popcount(in_spec & ~ellipsis & ~new_axes);
  if (spare_axes < 0) return std::nullopt;

  ResolvedSlice slice;
  const auto next_dim = [&] { return input.dim(std::ssize(slice.sizes)); };
  const auto take = [&](AxisRange range, Dim stride, bool kept) {
    slice.begins.push_back(range.begin);
    slice.strides.push_back(stride);
    slice.sizes.push_back(range.size);
    if (kept) slice.output.push_back(range.size);
  };
  const auto take_spare_axes = [&] {
    for (int i = 0; i < spare_axes; ++i) take({0, next_dim()}, 1, true);
  };
  for (size_t i = 0; i < length; ++i) {
    const uint32_t bit = 1U << i;
    const Dim dim = next_dim();
    const Dim begin = (*begins)[i];
    const Dim stride = (*strides)[i];
    if ((ellipsis & bit) != 0) {
      take_spare_axes();
    } else if ((new_axes & bit) != 0) {
      slice.output.push_back(1);
    } else if (stride == 0) {
      return std::nullopt;
    } else if ((shrunk & bit) != 0) {
      const bool known = IsKnown(begin) && IsKnown(dim);
      if ((IsKnown(stride) && stride < 0) || (known && (begin < -dim || begin >= dim))) return std::nullopt;
      take({known ? (begin < 0 ? begin + dim : begin) : kUnknownDim, 1}, 1, false);
    } else {
      const auto unless = [&](uint32_t open, Dim bound) {
        return (open & bit) != 0 ? std::nullopt : std::optional(bound);
      };
      take(ResolveRange(dim, unless(open_begin, begin), unless(open_end, (*ends)[i]), stride), stride, true);
    }
  }
  if (ellipsis == 0) take_spare_axes();
  return slice;
}

}  // namespace graft
