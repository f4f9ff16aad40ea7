// `graft lsp`: serves an editor, on standard input and output.
#include <unistd.h>

#include <string>
#include <utility>
#include <vector>

#include "authoring/lsp/server.h"
#include "cli/command.h"
#include "cli/pass_flags.h"

namespace graft::cli {
namespace {

absl::Status Lsp(const Arguments& arguments) {
  if (isatty(STDIN_FILENO) != 0) return UsageError("an editor starts `graft lsp`, and talks to it on standard input");
  absl::StatusOr<std::vector<std::string>> op_lists = ReadOpLists(arguments);
  if (!op_lists.ok()) return op_lists.status();
  return lsp::Serve(STDIN_FILENO, STDOUT_FILENO, *std::move(op_lists));
}

const CommandRegistration kRegistration([] {
  return Command{
      .name = "lsp",
      .summary = "Run the language server for rule files.",
      .example = "graft lsp    # As an editor's command for .rules files",
      .parameters = {kOpsFlag,
                     {.name = "--stdio",
                      .help = "Talk on standard input and output, as it always does. Some editors add this.",
                      .takes = Parameter::Takes::kNothing}},
      .run = Lsp,
  };
});

}  // namespace
}  // namespace graft::cli
