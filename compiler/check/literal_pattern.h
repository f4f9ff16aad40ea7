// Checks the literals and splats that stand in a pattern.
#pragma once

#include "compiler/check/context.h"

namespace graft::compiler {

// Each makes the pattern `id`, whose type is set, match that.
void CheckLiteralPattern(Context& context, checked::PatternId id, checked::Expr& literal);
void CheckSplatPattern(Context& context, checked::PatternId id, const syntax::Expr& call);

}  // namespace graft::compiler
