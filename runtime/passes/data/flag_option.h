// Reads a pass option that is true or false.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "runtime/engine/pass_registry.h"

namespace graft::data {

inline absl::StatusOr<bool> FlagOption(const PassOptions& options, std::string_view name, bool otherwise) {
  const auto found = options.find(name);
  if (found == options.end()) return otherwise;
  if (found->second == "true" || found->second == "false") return found->second == "true";
  return absl::InvalidArgumentError(absl::StrCat(name, " must be true or false, not '", found->second, "'"));
}

}  // namespace graft::data
