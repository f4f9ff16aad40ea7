// Compiles the rule files that a subcommand is given as its arguments.
#pragma once

#include <string>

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
inline constexpr Parameter kStrictFlag = {
    .name = "--strict",
    .help = "Fail on warnings too.",
    .takes = Parameter::Takes::kNothing,
};

// Prints each file's diagnostics, and calls `use` on those without errors. Fails if any file has errors or `use`
// returns false, but only after going through them all. Reads --ops.
absl::Status ForEachRuleFile(const Arguments& arguments,
                             absl::FunctionRef<bool(const std::string& path, const compiler::Compilation&)> use);

}  // namespace graft::cli
