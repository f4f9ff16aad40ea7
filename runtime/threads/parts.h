// Spreads one large job over the cores. No thread outlives a call, so the library stays safe to fork, to unload and to
// call from several threads.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace graft {

// Calls `work` on ranges that together are [0, count), some of them on other threads. A range is worth a thread if it
// has `grain` items. The result must not depend on where they are cut. What `work` throws comes out here.
void ForEachPart(int64_t count, int64_t grain, absl::FunctionRef<void(int64_t begin, int64_t end)> work);

}  // namespace graft
