// Writes a file so that it appears whole or not at all.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/status/status.h"

namespace graft {

enum class Durability : uint8_t {
  kCached,  // Safe from a kill or a full disk.
  kOnDisk,  // Also from a power cut. Slow, and meant for a file that replaces the only copy of its input.
};

// The file's contents are `pieces`, end to end. They may point into a mapping of the file that is replaced.
absl::Status WriteFile(const std::string& path, std::span<const std::string_view> pieces,
                       Durability durability = Durability::kCached);

inline absl::Status WriteFile(const std::string& path, std::string_view contents,
                              Durability durability = Durability::kCached) {
  return WriteFile(path, std::span(&contents, 1), durability);
}

// A pipe, a device or an open descriptor ("-" is standard output), which is written to and never replaced.
bool IsStream(const std::string& path);

// The absolute path that writing to `path` creates or replaces, with all links followed.
std::string Destination(const std::string& path, std::error_code& error);

// A hidden name that nothing else uses.
std::string TemporaryName();

}  // namespace graft
