// Suggests what a mistyped name was meant to be.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace graft {

// The candidate that is the fewest slips away, whatever its case. Empty if none is near.
std::string_view NearestName(std::string_view name, std::span<const std::string_view> candidates);

// "; did you mean 'X'?", to end a message with, or nothing. `candidates` is any range of strings.
template <typename Range>
std::string DidYouMean(std::string_view name, const Range& candidates) {
  const std::vector<std::string_view> names(std::begin(candidates), std::end(candidates));
  const std::string_view nearest = NearestName(name, names);
  return nearest.empty() ? "" : "; did you mean '" + std::string(nearest) + "'?";
}

}  // namespace graft
