#include "cli/pass_flags.h"

#include <cstdio>
#include <string>
#include <utility>

#include "cli/terminal.h"
#include "fmt/format.h"
#include "optimizer/rule_files.h"
#include "runtime/io/model.h"

namespace graft::cli {

absl::StatusOr<PassSet> LoadPasses(const Arguments& arguments) {
  PassSet passes;
  for (const std::string& path : arguments.All(kOpsFlag.name)) {
    absl::StatusOr<std::string> ops = ReadOpList(path);
    if (!ops.ok()) return ops.status();
    passes.op_lists.push_back(*std::move(ops));
  }
  bool faulty = false;
  for (const std::string& path : arguments.All(kRulesFlag.name)) {
    std::string warnings;
    const absl::Status status = LoadRuleFile(path, passes, &warnings);
    fmt::print(stderr, "{}{}", PrintableLines(warnings), PrintableLines(status.message()));
    faulty |= !status.ok();
  }
  if (faulty) return AlreadyReported();
  return passes;
}

}  // namespace graft::cli
