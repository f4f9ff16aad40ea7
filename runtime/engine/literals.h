// When a rule's number may be rounded to the dtype of what it is compared with.
#pragma once

#include <algorithm>
#include <cmath>

#include "schema/constant.h"

namespace graft::fn {

// False if rounding makes zero or infinity of a number that is neither, as half does of 1e-8. Of a list, for any item.
inline bool IsInRangeOf(DType type, Value literal) {
  if (!literal.is_number())
    return std::ranges::all_of(literal.items(), [type](Value item) { return IsInRangeOf(type, item); });
  const double rounded = RoundTo(type, literal.number());
  return (rounded != 0 && !std::isinf(rounded)) || rounded == literal.number();
}

}  // namespace graft::fn
