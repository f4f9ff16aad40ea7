// `graft check`: reports the mistakes in rule files.
#include <cstdio>
#include <string>

#include "cli/command.h"
#include "cli/pass_flags.h"
#include "cli/rule_files.h"
#include "cli/terminal.h"
#include "compiler/expand.h"
#include "fmt/format.h"

namespace graft::cli {
namespace {

absl::Status Check(const Arguments& arguments) {
  return ForEachRuleFile(arguments, [&](const RuleFile& file) {
    const compiler::Compilation& compilation = file.compilation;
    if (arguments.Has("--expand")) {
      fmt::print("{}", compiler::Expand(*compilation.unit));
    } else {
      const size_t warnings = compilation.diagnostics.size();
      fmt::print(stderr, "{}: {}, {}{}\n", Printable(file.path),
                 compiler::Count(compilation.unit->rules.size(), "rule"),
                 compiler::Count(compilation.unit->tests.size(), "test"),
                 warnings == 0 ? "" : ", " + compiler::Count(warnings, "warning"));
    }
    return !arguments.Has("--strict") || compilation.diagnostics.empty();
  });
}

const CommandRegistration kRegistration([] {
  return Command{
      .name = "check",
      .summary = "Report the mistakes in rule files.",
      .example = "graft check my.rules\ngraft check my.rules --expand",
      .parameters = {kRuleFilesArgument,
                     {.name = "--expand",
                      .help = "Print the file with each '...', ops set, pattern and implied dtype spelled out.",
                      .takes = Parameter::Takes::kNothing},
                     {.name = "--strict", .help = "Fail on warnings too.", .takes = Parameter::Takes::kNothing},
                     kOpsFlag},
      .run = Check,
  };
});

}  // namespace
}  // namespace graft::cli
