// Parses the command line of `graft`, and runs the subcommand that it names.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "cli/command.h"
#include "fmt/format.h"

namespace graft::cli {
namespace {

constexpr std::string_view kVersion = "0.1.0";

void Declare(const Parameter& parameter, CLI::App& subcommand) {
  using Takes = Parameter::Takes;
  const std::string names = fmt::format("{}{}{}", parameter.alias, parameter.alias.empty() ? "" : ",", parameter.name);
  const std::string help(parameter.help);
  if (parameter.takes == Takes::kNothing) {
    subcommand.add_flag(names, help)->disable_flag_override();
    return;
  }
  CLI::Option* option = subcommand.add_option(names, help);
  option->required(parameter.required)->type_name(std::string(parameter.value_name));
  if (parameter.takes == Takes::kCount) option->check(CLI::Range(int64_t{0}, INT64_MAX).description(""));
  if (parameter.takes == Takes::kList) option->delimiter(',');
  if (parameter.takes == Takes::kMany || parameter.takes == Takes::kList) {
    option->take_all();
    if (option->get_positional()) option->expected(1, -1)->allow_extra_args();
  }
}

Arguments Collect(const Command& command, const CLI::App& subcommand) {
  Arguments::Values values;
  for (const Parameter& parameter : command.parameters) {
    const std::string name(parameter.name);
    const CLI::Option* option = subcommand.get_option(name);
    if (option->count() > 0) values[name] = option->results();
  }
  return Arguments(std::move(values));
}

absl::Status Run(int argc, char** argv) {
  // `bazel run` starts the program elsewhere, but relative paths mean the caller's folder.
  const char* caller = std::getenv("BUILD_WORKING_DIRECTORY");
  if (caller != nullptr && chdir(caller) != 0) return absl::ErrnoToStatus(errno, caller);

  CLI::App app("Optimizes TensorFlow graphs with rules written in a small pattern language.", "graft");
  app.set_version_flag("--version", fmt::format("graft {}", kVersion));
  app.require_subcommand(1);
  app.get_formatter()->enable_footer_formatting(false);
  app.footer("Run `graft SUBCOMMAND --help` for its options and an example.");
  const std::vector<Command> commands = RegisteredCommands();
  for (const Command& command : commands) {
    CLI::App* subcommand = app.add_subcommand(std::string(command.name), std::string(command.summary));
    subcommand->footer(fmt::format("EXAMPLE:\n{}", command.example));
    for (const Parameter& parameter : command.parameters) Declare(parameter, *subcommand);
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {  // For help or the version.
    app.exit(request);
    return absl::OkStatus();
  } catch (const CLI::ParseError& error) {
    return UsageError(error.what());
  }
  const CLI::App& chosen = *app.get_subcommands().front();
  const Command& command = *std::ranges::find(commands, chosen.get_name(), &Command::name);
  return command.run(Collect(command, chosen));
}

}  // namespace
}  // namespace graft::cli

int main(int argc, char** argv) { return graft::cli::Conclude(graft::cli::Run(argc, argv)); }
