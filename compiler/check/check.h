// The third stage: checks names, arity and types, and makes checked rules and tests of the syntax tree.
#pragma once

#include "compiler/reporter.h"
#include "compiler/unit.h"

namespace graft::compiler {

// Fills in the rules and tests of a resolved unit.
void Check(Unit& unit, Reporter& reporter);

}  // namespace graft::compiler
