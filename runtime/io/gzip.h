// Reads and writes gzip streams.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace graft {

inline bool IsGzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

// Refuses a stream that expands out of all proportion, before it has taken much memory.
absl::StatusOr<std::string> Gunzip(std::string_view compressed);

std::string Gzip(std::span<const std::string_view> pieces);

}  // namespace graft
