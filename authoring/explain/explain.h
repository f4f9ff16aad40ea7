// Says what `graft optimize` does with one rule on one model, and why: what `graft explain` does, as a library.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "authoring/explain/findings.h"
#include "authoring/explain/places.h"
#include "optimizer/optimize.h"

namespace graft::explain {

// A rule, or all the rules of a hand-written pass.
struct Target {
  std::string name;
  const PassDefinition* pass = nullptr;
  std::vector<std::string> rules;
};

// Of two rules with one name, a loaded one counts. Any error is one of usage.
absl::StatusOr<Target> FindTarget(const std::string& name, const PassSet& passes);

struct Question {
  std::string input;
  Target target;
  NodeQuery node;  // With no name, the question is about the whole model.
  std::string pipeline = "default";
  OptimizeOptions options;
  size_t max_firings = 3;  // To list.
};

struct Answer {
  std::string origin;  // "file:line", or the hand-written pass.
  // What keeps the rule from running at all, and the changes to the command that remove those.
  std::vector<std::string> obstacles;
  std::vector<std::string> remedies;
  // With those remedies.
  Findings findings;
};

// `passes` is the set that the target is from, and the pipeline must parse with it.
absl::StatusOr<Answer> Explain(Question question, const PassSet& passes);

}  // namespace graft::explain
