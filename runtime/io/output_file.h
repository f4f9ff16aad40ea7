// Writes a file so that it appears whole or not at all.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace graft {

// The file's contents are `pieces`, end to end. They may point into a mapping of the file that is replaced.
absl::Status WriteFile(const std::string& path, std::span<const std::string_view> pieces);

inline absl::Status WriteFile(const std::string& path, std::string_view contents) {
  return WriteFile(path, std::span(&contents, 1));
}

}  // namespace graft
