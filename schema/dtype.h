// TensorFlow's element types.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace graft {

// Numbered as TensorFlow's DataType. A ref type is its base type plus kRefOffset.
enum class DType : int32_t {
  kInvalid = 0,
  kFloat = 1,
  kDouble = 2,
  kInt32 = 3,
  kUint8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kQint8 = 11,
  kQuint8 = 12,
  kQint32 = 13,
  kBfloat16 = 14,
  kQint16 = 15,
  kQuint16 = 16,
  kUint16 = 17,
  kComplex128 = 18,
  kHalf = 19,
  kResource = 20,
  kVariant = 21,
  kUint32 = 22,
  kUint64 = 23,
};

inline constexpr int32_t kRefOffset = 100;

constexpr bool IsRef(DType type) { return static_cast<int32_t>(type) > kRefOffset; }
constexpr DType BaseType(DType type) {
  return IsRef(type) ? static_cast<DType>(static_cast<int32_t>(type) - kRefOffset) : type;
}

enum class DTypeClass : uint8_t { kOther, kBool, kSigned, kUnsigned, kFloating, kComplex, kQuantized, kString };

struct DTypeInfo {
  std::string_view name;  // As rules spell it: "float", "int32".
  int size;               // Bytes an element, or 0 where Graft does not read elements as bytes.
  DTypeClass category;
};

// Indexed by DType.
std::span<const DTypeInfo> AllDTypes();
// Describes a ref type's base type, and any number that TensorFlow does not define as kInvalid.
const DTypeInfo& InfoOf(DType type);
std::optional<DType> DTypeNamed(std::string_view name);

inline bool IsFloating(DType type) { return InfoOf(type).category == DTypeClass::kFloating; }
inline bool IsInteger(DType type) {
  const DTypeClass category = InfoOf(type).category;
  return category == DTypeClass::kSigned || category == DTypeClass::kUnsigned;
}

// Whether `from` and `to` are integer types, and `to` is wider and holds every value of `from`.
bool Widens(DType from, DType to);

}  // namespace graft
