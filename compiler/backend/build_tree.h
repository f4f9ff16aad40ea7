// Merges what the rules' patterns test first into one decision tree.
#pragma once

#include "runtime/program/program.h"

namespace graft::compiler {

program::DecisionTree BuildTree(const program::Program& program);

}  // namespace graft::compiler
