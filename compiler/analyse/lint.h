// The warnings that concern one rule or one declaration at a time.
#pragma once

#include "compiler/reporter.h"
#include "compiler/unit.h"

namespace graft::compiler {

// Warns of unused names, of rules that need `unsafe`, and of attrs that every match would lose.
void Lint(const Unit& unit, Reporter& reporter);

}  // namespace graft::compiler
