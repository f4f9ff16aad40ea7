#include "authoring/verify/choices.h"

#include "absl/hash/hash.h"

namespace graft::verify {

// Only the equality of hashes matters, so that Abseil's seed for each process changes no outcome.
Site Within(Site parent, int64_t index) { return absl::HashOf(parent, index); }

Choices::Key Choices::KeyOf(Site site, std::string_view purpose, int occurrence) {
  return absl::HashOf(site, purpose, occurrence);
}

void Choices::Rewind(std::mt19937_64* random) {
  random_ = random;
  occurrences_.clear();
  made_.clear();
}

int Choices::Pick(Site site, std::string_view purpose, int count) {
  if (count <= 1) return 0;
  const Key key = KeyOf(site, purpose, occurrences_[KeyOf(site, purpose)]++);
  const auto [entry, added] = values_.try_emplace(key, 0);
  if (added && random_ != nullptr) entry->second = static_cast<int>((*random_)() % count);
  entry->second %= count;
  made_.push_back({key, entry->second, count});
  return entry->second;
}

}  // namespace graft::verify
