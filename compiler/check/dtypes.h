// Works out element types: reports those that cannot agree, and sets the type attrs that no input fixes.
#pragma once

#include <string>

#include "compiler/check/context.h"

namespace graft::compiler {

// Sets the `dtypes` of the pattern's variables.
void UnifyPatternDTypes(Context& context);

// Does the same for the clauses and results, which must have no errors.
void InferBuildDTypes(Context& context);

}  // namespace graft::compiler
