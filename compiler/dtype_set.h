// Sets of element types, as the compiler knows them before there is a graph.
#pragma once

#include <cstdint>
#include <string>

#include "schema/op_schema.h"

namespace graft::compiler {

// One bit for each DType.
using DTypeSet = uint64_t;
inline constexpr DTypeSet kAllDTypes = ~DTypeSet{0};
constexpr DTypeSet Only(DType type) { return DTypeSet{1} << (static_cast<unsigned>(BaseType(type)) % 64); }

DTypeSet DTypesWhere(bool (*predicate)(DType));
DTypeSet Allowed(const AttrDef& attr);
DTypeSet Allowed(const OpSchema& op, const ArgDef& arg);
// With the integer types that its members widen to.
DTypeSet Widened(DTypeSet set);
// The dtypes of the constants that could hold the literal. None if it is ragged.
DTypeSet Holding(Value literal);
// "float", "float or double", or for many, the first few.
std::string DescribeDTypes(DTypeSet set);

}  // namespace graft::compiler
