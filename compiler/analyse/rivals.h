// Warns where two rules compete for the same node.
#pragma once

#include <span>

#include "compiler/checked.h"
#include "compiler/reporter.h"

namespace graft::compiler {

// Warns of rules that an earlier one always pre-empts, and of overlaps that only file order decides. `order` is that
// in which the rules are tried.
void WarnOfRivals(std::span<const checked::Rule> rules, std::span<const int> order, Reporter& reporter);

}  // namespace graft::compiler
