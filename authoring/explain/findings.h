// What one run of a pipeline showed about one rule.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace graft::explain {

struct Firing {
  int64_t number = 0;  // As --trace counts.
  std::string place;   // "'name' (Op) in function 'f'"
  std::string after;   // The pass that made the rule match there. Empty if it matched from the start.
};

// Nodes at which the rule did not fire for the same reason.
struct MissGroup {
  int64_t count = 0;
  std::string place;  // Of one of them, which `lines` are about.
  std::vector<std::string> lines;
  // The rule did match there, but not while it had its turn.
  bool matched = false;
};

struct Findings {
  int64_t num_firings = 0;
  std::vector<Firing> firings;    // The first few.
  std::vector<MissGroup> misses;  // The nearest first.
  std::vector<std::string> notes;
};

}  // namespace graft::explain
