// Loads rule files at run time, to be interpreted.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "optimizer/pass_set.h"

namespace graft {

// Adds the file as the pass named by its stem. An error's message is all of the file's diagnostics, ready to show.
// `warnings`, if given, gets those of a file that loads, in the same form.
absl::Status LoadRuleFile(const std::string& path, PassSet& passes, std::string* warnings = nullptr);
// The same for rules in memory. `path` names the pass, and imports are relative to it.
absl::Status LoadRuleText(const std::string& path, std::string_view text, PassSet& passes);

}  // namespace graft
