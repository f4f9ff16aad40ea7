// Reasons about whole rules, and about how the rules of a file bear on each other.
#pragma once

#include <vector>

#include "compiler/reporter.h"
#include "compiler/unit.h"

namespace graft::compiler {

// Reports the rules that provably never fire, rewrite to themselves or build a retired op and, if asked, what deserves
// a warning. Returns the indices of the unit's rules in the order in which they are tried at one node.
std::vector<int> Analyse(const Unit& unit, bool warnings, Reporter& reporter);

}  // namespace graft::compiler
