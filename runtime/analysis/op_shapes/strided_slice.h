// Resolves StridedSlice's masks and short specs into one range for each axis of the input.
#pragma once

#include <optional>

#include "runtime/analysis/op_shapes/inference.h"

namespace graft {

struct ResolvedSlice {
  // By input axis. A begin or size that cannot be worked out is kUnknownDim.
  Dims begins;
  Dims strides;
  Dims sizes;
  // `sizes`, with the new axes and without the shrunk ones.
  Dims output;
};

// Nothing if the op would fail, or if the input's rank or the spec's length is unknown.
std::optional<ResolvedSlice> ResolveStridedSlice(const Inference& c);

}  // namespace graft
