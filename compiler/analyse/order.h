// Orders rules: by priority, then the strictly more specific pattern first, then as in the file.
#pragma once

#include <span>
#include <vector>

#include "compiler/checked.h"

namespace graft::compiler {

// Whether `general`'s pattern matches wherever `specific`'s does. False where that is too costly to prove.
// If so, `pairs`, unless null, is set to the op patterns of the two that match the same nodes.
bool Subsumes(const checked::Rule& general, const checked::Rule& specific,
              std::vector<std::pair<checked::PatternId, checked::PatternId>>* pairs = nullptr);

std::vector<int> OrderRules(std::span<const checked::Rule> rules);

}  // namespace graft::compiler
