// Recognizes a rule whose replacement is what it matched.
#pragma once

#include "compiler/checked.h"

namespace graft::compiler {

// True only if that is so in every match.
bool RewritesToItself(const checked::Rule& rule);

}  // namespace graft::compiler
