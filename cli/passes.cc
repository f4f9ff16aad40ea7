// `graft passes`: lists the passes, their options and their rules.
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "cli/command.h"
#include "cli/pass_flags.h"
#include "cli/terminal.h"
#include "fmt/format.h"

namespace graft::cli {
namespace {

std::string FirstParagraph(std::string_view text) {
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(text.substr(0, text.find("\n\n"))), {{"\n", " "}});
}

void PrintPass(const PassDefinition& pass, bool with_rules) {
  const std::string name = Styled(stdout, Style::kBold, fmt::format("{:<21}", Printable(pass.name)));
  fmt::print("  {} {}\n", name, Printable(FirstParagraph(pass.description)));
  for (const PassDefinition::Option& option : pass.options) {
    fmt::print("    :{:<18} {}\n", option.name + "=", option.description);
  }
  if (!with_rules) return;
  for (const std::string& rule : pass.rules) fmt::print("    {}\n", rule);
}

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<PassSet> passes = LoadPasses(arguments);
  if (!passes.ok()) return passes.status();
  const std::vector<std::string_view> defaults = passes->DefaultNames();
  const auto print = [&](std::string_view name) {
    if (const PassDefinition* pass = passes->Find(name)) PrintPass(*pass, arguments.Has("--verbose"));
  };

  fmt::print("The default pipeline, repeated until nothing changes:\n");
  absl::c_for_each(defaults, print);
  std::vector<std::string_view> others = passes->Names();
  std::erase_if(others, [&](std::string_view name) { return absl::c_linear_search(defaults, name); });
  if (!others.empty()) fmt::print("\nBy name only, as in --passes default,NAME:OPTION=VALUE\n");
  absl::c_for_each(others, print);
  return absl::OkStatus();
}

const CommandRegistration kRegistration([] {
  return Command{
      .name = "passes",
      .summary = "List the passes and their options.",
      .example = "graft passes --verbose",
      .parameters =
          {
              {.name = "--verbose", .help = "List each pass's rules too.", .takes = Parameter::Takes::kNothing},
              kRulesFlag,
              kOpsFlag,
          },
      .run = Run,
  };
});

}  // namespace
}  // namespace graft::cli
