#include "schema/spelling/spelling.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/internal/damerau_levenshtein_distance.h"

namespace graft {

std::string_view NearestName(std::string_view name, std::span<const std::string_view> candidates) {
  constexpr size_t kMostSlips = 3;
  const std::string wanted = absl::AsciiStrToLower(name);
  auto too_far = static_cast<uint8_t>(std::clamp<size_t>(name.size() / 3, 1, kMostSlips) + 1);
  std::string_view nearest;
  for (const std::string_view candidate : candidates) {
    const uint8_t distance =
        absl::strings_internal::CappedDamerauLevenshteinDistance(wanted, absl::AsciiStrToLower(candidate), too_far);
    if (distance < too_far) {
      too_far = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

}  // namespace graft
