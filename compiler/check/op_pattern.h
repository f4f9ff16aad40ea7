// Fits the arguments and the chosen output of an op pattern to its ops' signatures.
#pragma once

#include "absl/functional/function_ref.h"
#include "compiler/check/context.h"

namespace graft::compiler {

// Checks an argument as a new child of the op pattern. A `conditional` one takes part only if an optional op does.
using CheckChildPattern = absl::FunctionRef<checked::PatternId(Type, const syntax::Expr&, bool conditional)>;

// Fills in the inputs and attrs of the pattern `id`, whose ops are set.
void CheckOpArguments(Context& context, checked::PatternId id, const syntax::Expr& call, CheckChildPattern check_child);

// `syntax` is `Op(...).name` or `Op(...).name[1]`, whose `Op(...)` has been checked as the pattern `id`.
void SelectOutput(Context& context, checked::PatternId id, const syntax::Expr& syntax);

}  // namespace graft::compiler
