// Checks operators and calls of built-in, extern and test functions against their signatures.
#pragma once

#include <string_view>

#include "compiler/check/context.h"

namespace graft::compiler {

// `builtin` is the operator's name in schema/builtins.inc.
checked::Expr CheckOperator(Context& context, std::string_view builtin, const syntax::Expr& syntax);

checked::Expr CheckFunctionCall(Context& context, const syntax::Expr& call);

}  // namespace graft::compiler
