// Checks the expressions that make nodes: Op(...), `function`(...) and `with`.
#pragma once

#include "compiler/check/context.h"

namespace graft::compiler {

checked::Expr CheckBuild(Context& context, const syntax::Expr& call);
checked::Expr CheckLibraryCall(Context& context, const syntax::Expr& call);
checked::Expr CheckWith(Context& context, const syntax::Expr& syntax);

struct NodeOps {
  Ops ops;  // Empty if it is not known.
  bool is_new = false;
};

// What is known of the node that makes a tensor.
NodeOps OpsOf(const checked::Rule& rule, const checked::Expr& tensor);

}  // namespace graft::compiler
