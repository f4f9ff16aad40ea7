// Prints a program as a C++ source file that registers it as a pass.
#pragma once

#include <string>

#include "compiler/compile.h"

namespace graft::compiler {

// The compilation has no errors. A pass that is not `built_in` replaces one that is and has the same name.
std::string EmitCpp(const Compilation& compilation, bool built_in);

}  // namespace graft::compiler
