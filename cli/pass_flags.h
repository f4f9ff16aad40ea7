// The flags that add passes and ops, for every subcommand that runs or lists passes.
#pragma once

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "optimizer/pass_set.h"

namespace graft::cli {

inline constexpr Parameter kRulesFlag = {
    .name = "--rules",
    .help = "A rule file to load. It joins the default pipeline, or replaces the pass named like it. Repeatable.",
    .takes = Parameter::Takes::kMany,
    .value_name = "FILE",
};
inline constexpr Parameter kOpsFlag = {
    .name = "--ops",
    .help = "An OpList that describes custom ops. Repeatable.",
    .takes = Parameter::Takes::kMany,
    .value_name = "FILE",
};

// The built-in passes, with what those two flags add. Prints every rule file's errors and warnings.
absl::StatusOr<PassSet> LoadPasses(const Arguments& arguments);

}  // namespace graft::cli
