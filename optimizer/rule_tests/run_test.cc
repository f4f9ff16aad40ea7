#include "optimizer/rule_tests/run_test.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "optimizer/rule_tests/rule_syntax.h"
#include "optimizer/rule_tests/same_structure.h"
#include "runtime/engine/pass_manager.h"

namespace graft {
namespace {

// Returns the lines, less their title.
std::vector<std::string> Show(std::string_view title, const TestGraph& graph, std::vector<std::string>& details) {
  std::vector<std::string> lines = ToRuleSyntax(*graph.module, graph.module->graph(), graph.results());
  for (const std::string& line : lines) {
    details.push_back(absl::StrCat(title, line));
    title = "          ";
  }
  return lines;
}

// The rules that came nearest to firing.
void ShowMisses(const compiler::Unit& unit, const std::map<std::string, Miss>& furthest,
                std::vector<std::string>& details) {
  constexpr size_t kMostShown = 3;
  std::vector<std::pair<std::string, Miss>> misses(furthest.begin(), furthest.end());
  std::ranges::stable_sort(misses, std::greater(), [](const auto& entry) { return entry.second.progress; });
  misses.resize(std::min(misses.size(), kMostShown));
  for (const auto& [rule, miss] : misses) {
    details.push_back(absl::StrCat("declined: ", rule, " (line ", miss.line, ", column ", miss.column,
                                   "): ", ReasonFor(unit, rule, miss)));
  }
}

TestOutcome Failure(std::string_view what, const absl::Status& status) {
  return {.message = absl::StrCat(what, status.message())};
}

}  // namespace

// The engine has no reason to give for a guard, so the guard is quoted.
std::string ReasonFor(const compiler::Unit& unit, std::string_view rule_name, const Miss& miss) {
  if (!miss.reason.empty()) return miss.reason;
  const auto rule = std::ranges::find(unit.rules, rule_name, &compiler::checked::Rule::name);
  for (const compiler::checked::Clause& clause : rule->clauses) {
    const compiler::Span span = clause.value.span;
    if (!clause.is_guard() || span.range.begin != compiler::Location{miss.line, miss.column}) continue;
    std::string text(unit.sources[span.file].Text(span.range));
    absl::RemoveExtraAsciiWhitespace(&text);
    std::ranges::replace(text, '\n', ' ');
    return absl::StrCat("'", text, "' is false or unknown");
  }
  return "this does not hold";
}

absl::StatusOr<RunStatistics> RunPass(const PassDefinition& definition, Module& module, const RunSettings& settings) {
  absl::StatusOr<std::unique_ptr<Pass>> pass = definition.create({});
  if (!pass.ok()) return pass.status();
  std::vector<Stage> stages(1);
  stages[0].push_back({definition.name, *std::move(pass)});
  return RunPasses(module, stages, settings);
}

TestOutcome RunTest(const compiler::Compilation& compilation, const PassDefinition& pass,
                    const compiler::checked::Test& test, std::span<const std::string> op_lists) {
  absl::StatusOr<TestGraph> actual = BuildTestGraph(*compilation.unit, test, TestSide::kBefore, op_lists);
  if (!actual.ok()) return Failure("its graph cannot be built: ", actual.status());
  const absl::StatusOr<TestGraph> expected = BuildTestGraph(*compilation.unit, test, TestSide::kExpected, op_lists);
  if (!expected.ok()) return Failure("its expected graph cannot be built: ", expected.status());

  const absl::StatusOr<RunStatistics> statistics = RunPass(pass, *actual->module, {.approximate = true});
  if (!statistics.ok()) return Failure("", statistics.status());
  TestOutcome outcome{.actual = *std::move(actual)};
  for (const RuleCount& rule : statistics->rules) {
    if (rule.count > 0) outcome.fired.push_back(rule.name);
  }
  outcome.passed =
      SameStructure(*outcome.actual.module, outcome.actual.results(), *expected->module, expected->results());
  if (outcome.passed) return outcome;

  outcome.message = outcome.fired.empty() ? "no rule fired"
                    : test.unchanged      ? "the graph changed"
                                          : "the result differs";
  const std::vector<std::string> expected_lines = Show("expected: ", *expected, outcome.details);
  if (Show("actual:   ", outcome.actual, outcome.details) == expected_lines) {
    outcome.details.emplace_back("note:     they differ in an input's attrs or device, or within a large constant");
  }
  if (!outcome.fired.empty()) outcome.details.push_back("fired:    " + absl::StrJoin(outcome.fired, ", "));
  if (test.unchanged) return outcome;
  // The graph has settled, so a second run changes nothing, and says why each rule stops where it does.
  std::map<std::string, Miss> furthest;
  const auto record = [&](const Miss& miss) {
    if (miss.progress == 0) return;  // The root is another op.
    const auto [entry, added] = furthest.try_emplace(std::string(miss.rule), miss);
    if (miss.progress > entry->second.progress) entry->second = miss;
  };
  if (RunPass(pass, *outcome.actual.module, {.approximate = true, .on_miss = record}).ok()) {
    for (const std::string& rule : outcome.fired) furthest.erase(rule);
    ShowMisses(*compilation.unit, furthest, outcome.details);
  }
  return outcome;
}

}  // namespace graft
