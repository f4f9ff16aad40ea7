// Searches for samples on which the engine makes a rule fire.
#pragma once

#include <optional>
#include <random>
#include <set>
#include <vector>

#include "authoring/verify/rewrite.h"
#include "authoring/verify/sample_graph.h"
#include "runtime/engine/pass_registry.h"

namespace graft::verify {

class Search {
 public:
  Search(const compiler::Unit& unit, int rule, std::span<const std::string> op_lists, bool well_scaled, uint64_t seed);

  // The choices for one more such sample, if any is found. With `wanted`, for one that has that op, and with
  // `unusual`, for one that sets that attr.
  std::optional<Choices> Next(std::optional<Alternative> wanted, std::optional<IgnoredAttr> unusual);

  struct Replayed {
    Rewrite rewrite;
    std::vector<Alternative> alternatives;
  };
  // Nothing if the rule does not fire. What `choices` leave open is decided in the plainest way.
  std::optional<Replayed> Replay(Choices& choices);

  const Hints& hints() const { return sampled_.hints; }
  // Why the rule did not fire where it came nearest, if it got as far as being tried.
  const std::optional<Miss>& nearest_miss() const { return nearest_; }

 private:
  // How far the sample gets: first in being made at all, and then through the rule's steps.
  int Score(Choices& choices);
  int Apply(SampleGraph& sample, std::set<IgnoredAttr>& unusual);
  void Mutate(Choices& choices, std::optional<Alternative> fixed);
  bool Climb(Choices& choices, std::optional<Alternative> fixed);
  void Wander(Choices& choices);

  Arena arena_;
  SampledRule sampled_;
  PassDefinition pass_;  // Of this rule alone.
  std::mt19937_64 random_;
  std::vector<Choices> found_;
  std::optional<IgnoredAttr> must_set_;
  std::optional<Miss> nearest_;
  int64_t attempts_ = 0;
};

}  // namespace graft::verify
