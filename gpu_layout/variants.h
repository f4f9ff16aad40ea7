// Converts whole call trees. A function that takes or returns images in the other layout is a new variant of the old.
#pragma once

#include <cstdint>
#include <deque>

#include "gpu_layout/plan.h"

namespace graft::layout {

// The ops that turned. Those of a variant count once, however many calls share it.
struct Converted {
  int64_t ops = 0;
  int64_t convolutions = 0;
};

// The shapes that the plans saw must not have been reset, and are stale afterwards. So this takes all of a module's.
Converted ConvertAll(PassContext& context, const std::deque<Plan>& plans);

}  // namespace graft::layout
