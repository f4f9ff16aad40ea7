#include "cli/rule_files.h"

#include <cstdio>
#include <utility>

#include "cli/pass_flags.h"
#include "cli/terminal.h"

namespace graft::cli {

absl::Status ForEachRuleFile(const Arguments& arguments, absl::FunctionRef<bool(const RuleFile&)> use) {
  absl::StatusOr<std::vector<std::string>> op_lists = ReadOpLists(arguments);
  if (!op_lists.ok()) return op_lists.status();
  const compiler::CompileOptions options{.op_lists = *std::move(op_lists)};
  bool passed = true;
  for (const std::string& path : arguments.All(kRuleFilesArgument.name)) {
    const compiler::Compilation compilation = [&] {
      const Progress progress("checking " + path);
      return compiler::CompileFile(path, options);
    }();
    std::fputs(PrintableLines(compiler::Render(compilation.diagnostics)).c_str(), stderr);
    passed &= compilation.program != nullptr && use({path, compilation, options.op_lists});
    std::fflush(stdout);
  }
  return passed ? absl::OkStatus() : AlreadyReported();
}

}  // namespace graft::cli
