#include "runtime/graph/value_table.h"

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "schema/constant.h"

namespace graft {
namespace {

bool IsLargeConstant(Value value) {
  return value.is(Value::Type::kConstant) && value.constant().bytes.size() >= Arena::kLargeBytes;
}

struct Hashed {
  Value value;
  uint64_t hash;

  friend bool operator==(const Hashed& a, const Hashed& b) { return a.hash == b.hash && Identical(a.value, b.value); }
  template <typename H>
  friend H AbslHashValue(H state, const Hashed& key) {
    return H::combine(std::move(state), key.hash);
  }
};

}  // namespace

struct ValueTable::Index {
  absl::flat_hash_map<Hashed, ValueId> small;
  // A large constant is hashed whole only once another has the same sample. Until then it waits here.
  absl::flat_hash_map<uint64_t, ValueId> alone_by_sample;
  absl::flat_hash_map<Hashed, ValueId> large;
  absl::flat_hash_map<ValueId, ValueId> canonical;
};

ValueTable::ValueTable(Arena& arena) : arena_(arena), index_(std::make_unique<Index>()) { InternString(""); }
ValueTable::~ValueTable() = default;

ValueId ValueTable::Intern(Value value, Arena* donor) {
  const auto id = static_cast<ValueId>(values_.size());
  if (IsLargeConstant(value)) {
    values_.push_back(CopyValue(value, arena_, donor));
    return id;
  }
  const uint64_t hash = HashValue(value);
  const auto add = [&](const auto& insert) {
    insert(Hashed{values_.emplace_back(CopyValue(value, arena_, donor)), hash}, id);
  };
  return index_->small.lazy_emplace(Hashed{value, hash}, add)->second;
}

ValueId ValueTable::Canonical(ValueId id) {
  if (!IsLargeConstant(values_[id])) return id;
  if (const auto known = index_->canonical.find(id); known != index_->canonical.end()) return known->second;

  const auto by_content = [this](ValueId large) {
    const uint64_t hash = absl::HashOf(HashValue(values_[large]), Compact(values_[large].constant()).bytes);
    return index_->large.try_emplace(Hashed{values_[large], hash}, large).first->second;
  };
  const Constant compact = Compact(values_[id].constant());
  ValueId canonical = id;
  if (!IsLargeConstant(Value::Of(&compact))) {
    canonical = Intern(Value::Of(&compact));
  } else if (auto [alone, is_first] = index_->alone_by_sample.try_emplace(HashValue(values_[id]), id); !is_first) {
    if (alone->second != kAbsent) by_content(std::exchange(alone->second, kAbsent));
    canonical = by_content(id);
  }
  index_->canonical.emplace(id, canonical);
  return canonical;
}

}  // namespace graft
