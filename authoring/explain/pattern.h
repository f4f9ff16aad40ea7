// Writes a node and what lies before it as a pattern that matches there.
#pragma once

#include <string>
#include <vector>

#include "authoring/explain/places.h"

namespace graft::explain {

inline constexpr int kMaxPatternDepth = 40;

// Lines to paste into a rule: comments that say what each variable stands for, and then the pattern. It has up to
// `depth` ops on any path, counting the root. Variables stand for the rest, and for all that a rule cannot look into.
std::vector<std::string> PatternAt(const Place& root, int depth);

}  // namespace graft::explain
