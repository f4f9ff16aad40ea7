#include "cli/rule_files.h"

#include <cstdio>
#include <utility>

#include "cli/pass_flags.h"
#include "cli/terminal.h"
#include "runtime/io/model.h"

namespace graft::cli {

absl::Status ForEachRuleFile(const Arguments& arguments, absl::FunctionRef<bool(const RuleFile&)> use) {
  compiler::CompileOptions options;
  for (const std::string& path : arguments.All(kOpsFlag.name)) {
    absl::StatusOr<std::string> ops = ReadOpList(path);
    if (!ops.ok()) return ops.status();
    options.op_lists.push_back(*std::move(ops));
  }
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
