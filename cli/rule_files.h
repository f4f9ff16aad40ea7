// Compiles the rule files that a subcommand is given as its arguments.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "cli/command.h"
#include "compiler/compile.h"

namespace graft::cli {

inline constexpr Parameter kRuleFilesArgument = {
    .name = "FILE",
    .help = "One or more rule files.",
    .takes = Parameter::Takes::kMany,
    .required = true,
};

struct RuleFile {
  const std::string& path;
  const compiler::Compilation& compilation;
  const std::vector<std::string>& op_lists;  // From --ops.
};

// Prints each file's diagnostics, and calls `use` on those without errors. Fails if any file has errors or `use`
// returns false, but only after going through them all.
absl::Status ForEachRuleFile(const Arguments& arguments, absl::FunctionRef<bool(const RuleFile&)> use);

}  // namespace graft::cli
