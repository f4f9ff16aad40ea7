// Tells by its spelling what a name in a rule file can stand for.
#pragma once

#include <string_view>

#include "compiler/syntax.h"

namespace graft::compiler {

// Whether it is spelled as an op is without backquotes: with a capital, after any underscores.
bool IsOpWord(std::string_view name);
// Whether the call is of an op or a pattern, and not of a function.
bool NamesOp(const syntax::Expr& call);
// Whether this lower-case word is free to name a variable: it is no keyword, dtype or other literal.
bool IsFreeWord(std::string_view word);
// Whether rules call the builtin by its name. The others are operators, and what patterns are lowered to.
bool IsNamedBuiltin(std::string_view name);

}  // namespace graft::compiler
