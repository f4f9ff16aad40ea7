#include "schema/op_schema.h"

#include <algorithm>

namespace graft {

bool AttrDef::Allows(Value value) const {
  if (minimum && (is_list ? std::ssize(value.items()) : value.integer()) < *minimum) return false;
  if (allowed.empty()) return true;
  const auto is_allowed = [this](Value item) {
    return std::ranges::any_of(allowed, [item](Value option) { return Identical(option, item); });
  };
  return is_list ? std::ranges::all_of(value.items(), is_allowed) : is_allowed(value);
}

}  // namespace graft
