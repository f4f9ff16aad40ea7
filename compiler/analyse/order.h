// Orders rules: by priority, then the strictly more specific pattern first, then as in the file.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/checked.h"

namespace graft::compiler {

// Whether `general`'s pattern matches wherever `specific`'s does. False where that is too costly to prove.
// If so, `pairs`, unless null, is set to the op patterns of the two that match the same nodes.
bool Subsumes(const checked::Rule& general, const checked::Rule& specific,
              std::vector<std::pair<checked::PatternId, checked::PatternId>>* pairs = nullptr);

std::vector<int> OrderRules(std::span<const checked::Rule> rules);

// Bloom filters of a pattern's ops and literals.
struct Sieve {
  uint64_t offered = 0;
  uint64_t required = 0;

  // False only where Subsumes is.
  bool MaySubsume(const Sieve& specific) const { return (required & ~specific.offered) == 0; }
};

Sieve SieveOf(const checked::Rule& rule);

}  // namespace graft::compiler
