// What `...` stands for: the inputs and attrs that the matched ops offer to a new one.
#pragma once

#include <optional>

#include "compiler/check/context.h"

namespace graft::compiler {

// Each returns nothing if no matched op offers the name. `span` is that of the dots.
std::optional<checked::Expr> CarryInput(Context& context, const ArgDef& input, Span span);
// Adds the guards that make several offers agree.
std::optional<checked::Expr> CarryAttr(Context& context, const AttrDef& attr, Span span);

}  // namespace graft::compiler
