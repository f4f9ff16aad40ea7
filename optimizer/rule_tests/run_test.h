// Runs one `test` block of a rule file.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/compile.h"
#include "optimizer/rule_tests/test_graph.h"
#include "runtime/engine/pass_manager.h"
#include "runtime/engine/pass_registry.h"

namespace graft {

struct TestOutcome {
  bool passed = false;
  // Of a failure: what went wrong, and then lines that show the graphs and why rules declined.
  std::string message;
  std::vector<std::string> details;
  std::vector<std::string> fired;  // The names of the rules that did.
  // The graph after the pass. Its module is null if the pass could not be run.
  TestGraph actual;
};

// Runs `pass`, the InterpretedPass of the compilation's program, on the test's graph, approximate rules included.
TestOutcome RunTest(const compiler::Compilation& compilation, const PassDefinition& pass,
                    const compiler::checked::Test& test, std::span<const std::string> op_lists = {});

absl::StatusOr<RunStatistics> RunPass(const PassDefinition& definition, Module& module, const RunSettings& settings);

// Why one of the unit's rules declined, in a few words.
std::string ReasonFor(const compiler::Unit& unit, std::string_view rule_name, const Miss& miss);

}  // namespace graft
