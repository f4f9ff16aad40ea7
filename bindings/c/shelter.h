// Gives the core the surroundings that it has in a program of its own, whatever thread the host calls from.
#pragma once

#include "absl/functional/function_ref.h"

namespace graft {

// Runs `job` with a main thread's stack, and with default rounding and subnormals. Passes on what it throws.
void RunSheltered(absl::FunctionRef<void()> job);

}  // namespace graft
