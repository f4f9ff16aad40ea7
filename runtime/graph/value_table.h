// Interns the attr values and device names of a module, so that comparing them is comparing ids.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "schema/arena.h"
#include "schema/value.h"

namespace graft {

using ValueId = uint32_t;
inline constexpr ValueId kAbsent = UINT32_MAX;
inline constexpr ValueId kEmptyString = 0;

class ValueTable {
 public:
  explicit ValueTable(Arena& arena);
  ~ValueTable();

  // Identical values get one id, except that a large constant gets a new one each time, so that its bytes are not
  // read. The value is copied as CopyValue does.
  ValueId Intern(Value value, Arena* donor = nullptr);
  ValueId InternString(std::string_view text) { return Intern(Value::String(text)); }

  // One id for all identical values, large constants included.
  ValueId Canonical(ValueId id);

  Value operator[](ValueId id) const { return values_[id]; }
  size_t size() const { return values_.size(); }

 private:
  struct Index;

  Arena& arena_;
  std::vector<Value> values_;
  std::unique_ptr<Index> index_;
};

}  // namespace graft
