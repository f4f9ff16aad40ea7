#include "gpu_layout/slice_spec.h"

#include <bit>

namespace graft::layout {
namespace {

uint64_t MaskOf(const Kind& slice, std::string_view attr) { return static_cast<uint64_t>(slice.attr(attr).integer()); }
bool HasBit(uint64_t mask, int64_t bit) { return ((mask >> static_cast<uint64_t>(bit)) & 1U) != 0; }

}  // namespace

Axes TurnedSliceEntries(const Kind& slice, int64_t length, int rank, Layout to) {
  Axes entries;
  const uint64_t ellipsis = MaskOf(slice, "ellipsis_mask");
  const int num_ellipses = std::popcount(ellipsis);
  if (length < 1 || length > rank + num_ellipses || num_ellipses > 1 || MaskOf(slice, "new_axis_mask") != 0 ||
      std::bit_width(ellipsis) > length) {
    return entries;
  }
  entries.assign(rank, -1);
  int64_t axis = 0;
  for (int64_t entry = 0; entry < length; ++entry) {
    if (HasBit(ellipsis, entry)) {
      axis += rank - (length - 1);
    } else {
      entries[NewAxes(to, rank)[axis++]] = entry;
    }
  }
  return entries;
}

int64_t TurnedMask(const Kind& slice, std::string_view attr, const Axes& entries) {
  const bool if_whole = attr == "begin_mask" || attr == "end_mask";
  uint64_t mask = 0;
  for (size_t axis = 0; axis < entries.size(); ++axis) {
    if (entries[axis] < 0 ? if_whole : HasBit(MaskOf(slice, attr), entries[axis])) mask |= uint64_t{1} << axis;
  }
  return static_cast<int64_t>(mask);
}

}  // namespace graft::layout
