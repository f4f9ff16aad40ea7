// What a graph needs when a running TensorFlow hands it over, and takes the result straight back.
#pragma once

#include <span>
#include <string>

#include "runtime/graph/module.h"

namespace graft {

// Keeps the named nodes, of which the host may fetch or feed any, and every function, as it may call any with other
// shapes. Names that the graph lacks are ignored.
void MarkHostRoots(Module& module, std::span<const std::string> preserve);

// Spells out each top-level attr that is left at its default. Grappler's passes, which run next, abort without them.
void FillDefaultAttrs(Module& module);

}  // namespace graft
