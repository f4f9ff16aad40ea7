// Checks the expressions of guards, lets, replacements and tests.
#pragma once

#include <string_view>

#include "compiler/check/context.h"

namespace graft::compiler {

checked::Expr CheckExpr(Context& context, const syntax::Expr& syntax);

// Reports an expression that is not of the type. `what` names its place: "a guard".
void Expect(Context& context, checked::Expr& expr, Type wanted, std::string_view what);

// A variable that runs over the items of `list`, for an [each ...] that is being made.
checked::VariableId AddItemVariable(Context& context, checked::VariableId list);

}  // namespace graft::compiler
