// Builds a module from a serialized GraphDef, leaving names and weights where they are.
#pragma once

#include <string_view>

#include "runtime/graph/module.h"
#include "runtime/io/fault.h"

namespace graft {

// `module` must be new, and `serialized` must outlive it. If a fault is reported, the module's edges are not to be
// followed. Nodes get ids in the order of the file; in a function, after its arguments and before its results. Only a
// large top level that is listed in no order is renumbered, producers first.
void ReadGraph(std::string_view serialized, Module& module, Faults& faults);

}  // namespace graft
