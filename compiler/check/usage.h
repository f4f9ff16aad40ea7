// Finds what a rule does with what it matches: which nodes it reuses, and which attrs and variables it reads.
#pragma once

#include "compiler/check/context.h"

namespace graft::compiler {

// Sets Pattern::reused, Pattern::kept_attrs and Variable::inspected. The rule must have no errors.
void FindUsage(Context& context);

}  // namespace graft::compiler
