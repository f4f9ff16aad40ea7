#include "cli/command.h"

#include <algorithm>
#include <cstdio>

#include "cli/terminal.h"

namespace graft::cli {
namespace {

constexpr std::string_view kUsagePayload = "graft/usage";

std::vector<Command (*)()>& Definitions() {
  static std::vector<Command (*)()> definitions;
  return definitions;
}

}  // namespace

CommandRegistration::CommandRegistration(Command (*define)()) { Definitions().push_back(define); }

std::vector<Command> RegisteredCommands() {
  std::vector<Command> commands;
  for (const auto define : Definitions()) commands.push_back(define());
  std::ranges::sort(commands, {}, &Command::name);
  return commands;
}

absl::Status UsageError(std::string_view message) {
  absl::Status status = absl::InvalidArgumentError(message);
  status.SetPayload(kUsagePayload, {});
  return status;
}

absl::Status AlreadyReported() { return absl::FailedPreconditionError(""); }

int Conclude(const absl::Status& status) {
  if (status.ok()) return 0;
  if (!status.message().empty()) PrintError(status.message());
  return status.GetPayload(kUsagePayload).has_value() ? 2 : 1;
}

}  // namespace graft::cli
