// Spells out the short specs, ellipsis and masks of a StridedSlice, axis by axis.
#pragma once

#include <cstdint>
#include <string_view>

#include "gpu_layout/turn.h"
#include "runtime/graph/kind.h"

namespace graft::layout {

// For each axis of the turned image, its entry in `begin`, `end` and `strides`, or -1 if it is taken whole. Empty if
// the spec, of `length` entries, adds axes or does not fit.
Axes TurnedSliceEntries(const Kind& slice, int64_t length, int rank, Layout to);

// The attr's bits for those entries.
int64_t TurnedMask(const Kind& slice, std::string_view attr, const Axes& entries);

inline constexpr std::string_view kSliceMasks[] = {"begin_mask", "end_mask", "shrink_axis_mask", "ellipsis_mask",
                                                   "new_axis_mask"};

}  // namespace graft::layout
