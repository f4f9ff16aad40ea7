// Merges what the rules test first into one decision tree.
#pragma once

#include "runtime/program/program.h"

namespace graft::compiler {

// Sets the program's tree, and its subjects.
void BuildTree(program::Program& program);

}  // namespace graft::compiler
