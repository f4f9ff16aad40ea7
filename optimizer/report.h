// What one optimization did, and how long it took.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/engine/pass_manager.h"

namespace graft {

// Counts include function bodies, and are summed over a SavedModel's graphs.
struct Report {
  int64_t nodes_before = 0;
  int64_t nodes_after = 0;
  double load_rules_ms = 0;
  double read_ms = 0;
  double write_ms = 0;
  std::vector<RunStatistics::PassTime> passes;
  std::vector<RuleCount> rules;      // Those that fired, the most frequent first.
  std::vector<std::string> skipped;  // Approximate rules that would have fired.
  std::vector<std::string> notes;

  // Adds one graph's run of the same pipeline.
  void Add(const RunStatistics& statistics);
  int64_t num_rewrites() const;

  // Lines for people.
  std::string Summary() const;
  std::string Json() const;
};

}  // namespace graft
