#include "runtime/analysis/evaluate/numbers.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

namespace graft {
namespace {

template <typename T>
constexpr bool kIsNarrowFloat = std::is_same_v<T, Eigen::half> || std::is_same_v<T, Eigen::bfloat16>;

// Calls `visit` with a zero of the C++ type of `type`. False if that is not a real number or bool.
template <typename Visitor>
bool InStoredType(DType type, const Visitor& visit) {
  // clang-format off
  switch (type) {
    case DType::kFloat: return visit(float{});
    case DType::kDouble: return visit(double{});
    case DType::kHalf: return visit(Eigen::half(0.0F));
    case DType::kBfloat16: return visit(Eigen::bfloat16(0.0F));
    case DType::kBool: return visit(bool{});
    case DType::kInt8: return visit(int8_t{});
    case DType::kInt16: return visit(int16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kInt64: return visit(int64_t{});
    case DType::kUint8: return visit(uint8_t{});
    case DType::kUint16: return visit(uint16_t{});
    case DType::kUint32: return visit(uint32_t{});
    case DType::kUint64: return visit(uint64_t{});
    default: return false;
  }
  // clang-format on
}

template <typename To, typename From>
To Convert(From number) {
  if constexpr (kIsNarrowFloat<To> || kIsNarrowFloat<From>) {
    return static_cast<To>(static_cast<float>(number));
  } else {
    return static_cast<To>(number);
  }
}

// Neither array need be aligned.
template <typename From, typename To>
void ConvertAll(const char* __restrict from, int64_t count, char* __restrict to) {
  if constexpr (std::is_same_v<From, To>) {
    std::memcpy(to, from, count * sizeof(To));
  } else {
    for (int64_t i = 0; i < count; ++i) {
      From element;
      std::memcpy(static_cast<void*>(&element), from + (i * sizeof(From)), sizeof(From));
      const To converted = Convert<To>(element);
      std::memcpy(to + (i * sizeof(To)), &converted, sizeof(To));
    }
  }
}

// The smallest normal number counts, since it may be a subnormal rounded up.
template <typename T>
GRAFT_WIDEST_VECTORS bool HasSubnormal(const T* numbers, int64_t count) {
  constexpr T kSmallest = std::numeric_limits<T>::min();
  int found = 0;
  for (int64_t i = 0; i < count; ++i) found |= int{std::abs(numbers[i]) <= kSmallest} & int{numbers[i] != 0};
  return found != 0;
}

template <typename T>
bool SettleSubnormals(T* numbers, int64_t count, Accuracy accuracy) {
  if constexpr (std::is_floating_point_v<T>) {
    if (!HasSubnormal(numbers, count)) return true;
    if (accuracy == Accuracy::kExact) return false;
    for (T& number : std::span(numbers, count)) {
      if (std::abs(number) < std::numeric_limits<T>::min()) number = std::copysign(T{0}, number);
    }
  }
  return true;
}

}  // namespace

template <typename T>
bool LoadNumbers(DType type, const char* from, int64_t count, T* to, Accuracy accuracy) {
  const auto load = [&]<typename Stored>(Stored /*zero*/) {
    if constexpr (std::is_integral_v<T> != std::is_integral_v<Stored>) {
      return false;
    } else {
      using Element = std::conditional_t<std::is_same_v<Stored, bool>, uint8_t, Stored>;
      ConvertAll<Element, T>(from, count, reinterpret_cast<char*>(to));
      // A bool's byte may be anything in a damaged file.
      const auto wrong = [](T number) { return number < 0 || (std::is_same_v<Stored, bool> && number > 1); };
      return !(std::is_same_v<Stored, bool> || std::is_same_v<Stored, uint64_t>) || std::none_of(to, to + count, wrong);
    }
  };
  return InStoredType(type, load) && SettleSubnormals(to, count, accuracy);
}

template <typename T>
bool StoreNumbers(T* from, int64_t count, DType type, char* to, Accuracy accuracy) {
  if constexpr (std::is_same_v<T, double>) {
    if (type != DType::kDouble && IsFloating(type)) {
      float narrowed[kChunkSize];
      std::transform(from, from + count, narrowed, Convert<float, double>);
      return StoreNumbers(narrowed, count, type, to, accuracy);
    }
  }
  const auto store = [&]<typename Stored>(Stored /*zero*/) {
    ConvertAll<T, Stored>(reinterpret_cast<const char*>(from), count, to);
    return true;
  };
  return SettleSubnormals(from, count, accuracy) && InStoredType(type, store);
}

template <typename T>
bool FitIn(DType type, const T* numbers, int64_t count) {
  return InStoredType(type, [&]<typename Stored>(Stored /*zero*/) {
    return std::all_of(numbers, numbers + count, [](T number) {
      using Limits = std::numeric_limits<Stored>;
      const auto real = static_cast<double>(number);
      if constexpr (std::is_same_v<Stored, bool>) {
        return true;
      } else if constexpr (!std::is_integral_v<Stored>) {
        return !std::isfinite(real) || std::abs(real) <= Convert<double>(Limits::max());
      } else if constexpr (std::is_integral_v<T>) {
        return std::in_range<Stored>(number);
      } else {
        return real >= static_cast<double>(Limits::min()) && real < std::ldexp(1.0, Limits::digits);
      }
    });
  });
}

template bool LoadNumbers(DType, const char*, int64_t, float*, Accuracy);
template bool LoadNumbers(DType, const char*, int64_t, double*, Accuracy);
template bool LoadNumbers(DType, const char*, int64_t, int64_t*, Accuracy);
template bool StoreNumbers(float*, int64_t, DType, char*, Accuracy);
template bool StoreNumbers(double*, int64_t, DType, char*, Accuracy);
template bool StoreNumbers(int64_t*, int64_t, DType, char*, Accuracy);
template bool FitIn(DType, const float*, int64_t);
template bool FitIn(DType, const double*, int64_t);
template bool FitIn(DType, const int64_t*, int64_t);

}  // namespace graft
