#include "compiler/analyse/analyse.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "compiler/analyse/deprecated.h"
#include "compiler/analyse/lint.h"
#include "compiler/analyse/order.h"
#include "compiler/analyse/rivals.h"
#include "compiler/analyse/self_rewrite.h"
#include "compiler/analyse/solve.h"

namespace graft::compiler {
namespace {

// The checker has been through the dtypes, so only a guard or a name that recurs can bring a contradiction.
bool MayContradictItself(const checked::Rule& rule) {
  return !rule.clauses.empty() || std::ranges::any_of(rule.variables, [](const checked::Variable& variable) {
    return variable.occurrences > 1;
  });
}

void ReportUselessRule(const checked::Rule& rule, Reporter& reporter) {
  if (const auto contradiction = MayContradictItself(rule) ? ProveUnmatchable(rule) : std::nullopt) {
    reporter.Error(
        contradiction->span,
        absl::StrCat("'", rule.name, "' can never fire: ",
                     contradiction->in_guard ? "this is false wherever the pattern and the guards before it hold"
                                             : "no graph matches this as well as the rest of the pattern"));
  } else if (RewritesToItself(rule)) {
    reporter.Error(rule.results_span,
                   absl::StrCat("'", rule.name, "' rewrites to itself: this is just what it matches"));
  }
}

}  // namespace

std::vector<int> Analyse(const Unit& unit, bool warnings, Reporter& reporter) {
  for (const checked::Rule& rule : unit.rules) ReportUselessRule(rule, reporter);
  ReportDeprecatedOps(unit, reporter);
  std::vector<int> order = OrderRules(unit.rules);
  if (warnings) {
    Lint(unit, reporter);
    WarnOfRivals(unit.rules, order, reporter);
  }
  return order;
}

}  // namespace graft::compiler
