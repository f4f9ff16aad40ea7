// Finds the tests of a rule that hold only where some expression has one of a few values, such as `name(n) == "a"`,
// `rank(x) in [2, 4]` or a literal operand. One look-up of that value then stands for the tests of many rules.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/program/program.h"

namespace graft::compiler {

struct Key {
  int64_t key = 0;
  Value literal;  // What it stands for, or unknown.
};

struct KeyedGuard {
  program::Subject subject;
  std::string spelling;   // Equal for equal subjects.
  std::vector<Key> keys;  // Distinct.
};

// In the order of the rule's steps.
std::vector<KeyedGuard> FindKeyedGuards(const program::Rule& rule);

// Whether all that is equal to the literal has its ValueKey.
bool HasOneKey(Value literal);

}  // namespace graft::compiler
