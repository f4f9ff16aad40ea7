// Prints a program as a C++ source file that registers it as a pass.
#pragma once

#include <string>

#include "runtime/program/program.h"

namespace graft::compiler {

// A pass that is not `built_in` replaces one that is and has the same name.
std::string EmitCpp(const program::Program& program, bool built_in);

}  // namespace graft::compiler
