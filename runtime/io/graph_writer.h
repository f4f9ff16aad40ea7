// Serializes a module as a GraphDef.
#pragma once

#include "runtime/graph/module.h"
#include "runtime/io/rope.h"

namespace graft {

// Whether any pass has edited one of the module's graphs or its library.
bool IsEdited(const Module& module);

// All that was not edited keeps its bytes and its place. `out` then points into the module and its source.
void WriteGraph(const Module& module, Rope& out);

}  // namespace graft
