// Conversions between constants and the numbers and lists that rules compute with.
#pragma once

#include <cstdint>

#include "schema/arena.h"
#include "schema/value.h"

namespace graft {

// Larger constants do not become lists.
inline constexpr int64_t kMaxListedElements = int64_t{1} << 16;

// The same array with no stored element that the repeat of the last one makes redundant.
Constant Compact(Constant constant);

// The element at a row-major index: a Bool, Int, Float or String. Unknown for other dtypes, and for a uint64
// beyond int64.
Value ElementAt(const Constant& constant, int64_t index);

// A scalar, or lists nested as deep as the rank. Unknown if the constant is too large.
Value ToNestedLists(const Constant& constant, Arena& arena);

// The reverse. Floats are rounded to `dtype`. Null if the lists are ragged or hold an unknown, or if `dtype` cannot
// hold an element: 0.5 or 300 as int8.
const Constant* MakeConstant(Value nested_lists, DType dtype, Arena& arena);

// The dtype that TensorFlow gives such a Python value: int32 (int64 if needed), float, bool or string.
DType NaturalDType(Value nested_lists);

// Rounds to a floating dtype; any other leaves the number as it is.
double RoundTo(DType dtype, double number);

}  // namespace graft
