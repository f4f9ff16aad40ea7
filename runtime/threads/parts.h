// Spreads one large job over the cores. There is no pool, and calls share nothing, so the library stays safe to fork
// and to call from several threads.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace graft {

using PartWork = absl::FunctionRef<void(int64_t begin, int64_t end)>;

// Calls `work` on ranges that together are [0, count), some of them on other threads. A range is worth a thread if it
// has `grain` items. The result must not depend on where they are cut. What `work` throws comes out here.
void ForEachPart(int64_t count, int64_t grain, PartWork work);

}  // namespace graft
