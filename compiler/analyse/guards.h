// Turns a rule's guards into constraints on terms, as far as they are simple enough.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/analyse/terms.h"

namespace graft::compiler {

// A graph that is being solved for.
struct Model {
  Terms terms;
  // The terms of the expressions that guards have computed, by function and arguments.
  std::map<std::string, TermId> computed;
};

struct GuardResult {
  // The guard that contradicts the pattern or the guards before it, or null.
  const checked::Expr* contradiction = nullptr;
  // What each guard that could not be understood comes to.
  std::set<TermId> opaque;
};

// `variables` has the term of each variable that the pattern has bound, and kNone for the others.
GuardResult ImposeGuards(const checked::Rule& rule, std::vector<TermId> variables, Model& model);

}  // namespace graft::compiler
