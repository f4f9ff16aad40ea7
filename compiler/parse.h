// The first stage: text to a syntax tree.
#pragma once

#include <string>

#include "compiler/reporter.h"
#include "compiler/syntax.h"

namespace graft::compiler {

// Reports one syntax error for each declaration that has any. `file` goes into every span.
syntax::File Parse(const std::string& text, int file, Reporter& reporter);

}  // namespace graft::compiler
