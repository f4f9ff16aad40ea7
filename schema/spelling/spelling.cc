#include "schema/spelling/spelling.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace graft {
namespace {

// Whether that many slips, or fewer, turn one into the other. A slip adds, drops or changes a character, or swaps two.
bool IsWithin(size_t slips, std::string_view a, std::string_view b) {
  if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) > slips) return false;
  const auto alike = std::ranges::mismatch(a, b, {}, absl::ascii_tolower, absl::ascii_tolower).in1 - a.begin();
  a.remove_prefix(alike);
  b.remove_prefix(alike);
  if (a.empty() || b.empty()) return true;
  if (slips-- == 0) return false;
  const auto same = [](char x, char y) { return absl::ascii_tolower(x) == absl::ascii_tolower(y); };
  const bool swapped = a.size() > 1 && b.size() > 1 && same(a[0], b[1]) && same(a[1], b[0]);
  return IsWithin(slips, a.substr(1), b.substr(1)) || IsWithin(slips, a.substr(1), b) ||
         IsWithin(slips, a, b.substr(1)) || (swapped && IsWithin(slips, a.substr(2), b.substr(2)));
}

}  // namespace

std::string_view NearestName(std::string_view name, std::span<const std::string_view> candidates) {
  constexpr size_t kMostSlips = 3;
  for (size_t slips = 0; slips <= std::clamp<size_t>(name.size() / 3, 1, kMostSlips); ++slips) {
    for (const std::string_view candidate : candidates) {
      if (IsWithin(slips, name, candidate)) return candidate;
    }
  }
  return {};
}

}  // namespace graft
