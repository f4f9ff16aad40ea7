#include "schema/dtype.h"

#include <iterator>

namespace graft {
namespace {

using enum DTypeClass;

constexpr DTypeInfo kDTypes[] = {
    {"invalid", 0, kOther},
    {"float", 4, kFloating},
    {"double", 8, kFloating},
    {"int32", 4, kSigned},
    {"uint8", 1, kUnsigned},
    {"int16", 2, kSigned},
    {"int8", 1, kSigned},
    {"string", 0, kString},
    {"complex64", 8, kComplex},
    {"int64", 8, kSigned},
    {"bool", 1, kBool},
    {"qint8", 1, kQuantized},
    {"quint8", 1, kQuantized},
    {"qint32", 4, kQuantized},
    {"bfloat16", 2, kFloating},
    {"qint16", 2, kQuantized},
    {"quint16", 2, kQuantized},
    {"uint16", 2, kUnsigned},
    {"complex128", 16, kComplex},
    {"half", 2, kFloating},
    {"resource", 0, kOther},
    {"variant", 0, kOther},
    {"uint32", 4, kUnsigned},
    {"uint64", 8, kUnsigned},
    {"float8_e5m2", 0, kOther},
    {"float8_e4m3fn", 0, kOther},
    {"float8_e4m3fnuz", 0, kOther},
    {"float8_e4m3b11fnuz", 0, kOther},
    {"float8_e5m2fnuz", 0, kOther},
    {"int4", 0, kOther},
    {"uint4", 0, kOther},
};

}  // namespace

std::span<const DTypeInfo> AllDTypes() { return kDTypes; }

const DTypeInfo& InfoOf(DType type) {
  const auto index = static_cast<size_t>(BaseType(type));
  return kDTypes[index < std::size(kDTypes) ? index : 0];
}

std::optional<DType> DTypeNamed(std::string_view name) {
  for (size_t i = 1; i < std::size(kDTypes); ++i) {
    if (kDTypes[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

bool Widens(DType from, DType to) {
  if (!IsInteger(from) || !IsInteger(to) || InfoOf(from).size >= InfoOf(to).size) return false;
  return InfoOf(from).category == kUnsigned || InfoOf(to).category == kSigned;
}

}  // namespace graft
