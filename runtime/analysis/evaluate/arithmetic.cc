#include "runtime/analysis/evaluate/arithmetic.h"

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "runtime/analysis/evaluate/numbers.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

template <typename T>
using Run = Eigen::Map<Eigen::Array<T, Eigen::Dynamic, 1>>;
template <typename T>
using ConstRun = Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>>;

// clang-format off
template <typename T>
bool ApplyOrdering(OpId op, Run<T> a, const ConstRun<T>& b) {
  switch (op) {
    case op::kEqual: a = (a == b).template cast<T>(); return true;
    case op::kNotEqual: a = (a != b).template cast<T>(); return true;
    case op::kLess: a = (a < b).template cast<T>(); return true;
    case op::kLessEqual: a = (a <= b).template cast<T>(); return true;
    case op::kGreater: a = (a > b).template cast<T>(); return true;
    case op::kGreaterEqual: a = (a >= b).template cast<T>(); return true;
    case op::kMaximum: a = a.max(b); return true;
    case op::kMinimum: a = a.min(b); return true;
    case op::kRelu: a = a.max(T{0}); return true;
    case op::kRelu6: a = a.max(T{0}).min(T{6}); return true;
    case op::kSign: a = (a > T{0}).template cast<T>() - (a < T{0}).template cast<T>(); return true;
    default: return false;
  }
}

// TensorFlow's own approximations differ most where a result overflows or is undefined.
template <typename T>
bool ApplyTranscendental(OpId op, Run<T> a, const ConstRun<T>& b) {
  if (!a.allFinite()) return false;
  switch (op) {
    case op::kRsqrt: a = a.unaryExpr([](T x) { return 1 / std::sqrt(x); }); break;
    case op::kReciprocal: case op::kInv: a = a.inverse(); break;
    case op::kExp: a = a.unaryExpr([](T x) { return std::exp(x); }); break;
    case op::kExpm1: a = a.unaryExpr([](T x) { return std::expm1(x); }); break;
    case op::kLog: a = a.unaryExpr([](T x) { return std::log(x); }); break;
    case op::kLog1p: a = a.unaryExpr([](T x) { return std::log1p(x); }); break;
    case op::kSin: a = a.unaryExpr([](T x) { return std::sin(x); }); break;
    case op::kCos: a = a.unaryExpr([](T x) { return std::cos(x); }); break;
    case op::kTanh: a = a.unaryExpr([](T x) { return std::tanh(x); }); break;
    case op::kErf: a = a.unaryExpr([](T x) { return std::erf(x); }); break;
    case op::kSigmoid: a = a.unaryExpr([](T x) { return 1 / (1 + std::exp(-x)); }); break;
    case op::kPow:
      // A zero may be a flushed subnormal, which TensorFlow's Pow does not flush.
      if ((a == T{0}).any()) return false;
      a = a.binaryExpr(b, [](T x, T y) { return std::pow(x, y); });
      break;
    default: return false;
  }
  return a.allFinite();
}
// clang-format on

// Which of two zeros, or of a number and a NaN, is the larger depends on the instruction.
template <typename T>
bool Unordered(T x, T y) {
  return std::isunordered(x, y) || (x == y && std::signbit(x) != std::signbit(y));
}

template <typename T>
bool ApplyFloat(OpId op, Run<T> a, const ConstRun<T>& b) {
  // clang-format off
  switch (op) {
    case op::kAdd: case op::kAddV2: case op::kAddN: case op::kBiasAdd: a += b; return true;
    case op::kSub: a -= b; return true;
    case op::kMul: a *= b; return true;
    case op::kDiv: case op::kRealDiv: case op::kDivNoNan: a /= b; return (b != T{0}).all();
    case op::kSquaredDifference: a = (a - b).square(); return true;
    case op::kSquare: a = a.square(); return true;
    case op::kNeg: a = -a; return true;
    case op::kAbs: a = a.abs(); return true;
    // Eigen's own square root is approximate.
    case op::kSqrt: a = a.unaryExpr([](T x) { return std::sqrt(x); }); return true;
    case op::kFloor: a = a.unaryExpr([](T x) { return std::floor(x); }); return true;
    case op::kCeil: a = a.unaryExpr([](T x) { return std::ceil(x); }); return true;
    case op::kRint: case op::kRound: a = a.unaryExpr([](T x) { return std::rint(x); }); return true;
    case op::kIsNan: a = a.isNaN().template cast<T>(); return true;
    case op::kIsInf: a = a.isInf().template cast<T>(); return true;
    case op::kIsFinite: a = a.isFinite().template cast<T>(); return true;
    case op::kMaximum: case op::kMinimum:
      return !a.binaryExpr(b, [](T x, T y) { return Unordered(x, y); }).any() && ApplyOrdering(op, a, b);
    case op::kRelu: case op::kRelu6: case op::kSign:
      return !a.unaryExpr([](T x) { return Unordered(x, T{0}); }).any() && ApplyOrdering(op, a, b);
    default: return ApplyOrdering(op, a, b) || ApplyTranscendental(op, a, b);
  }
  // clang-format on
}

template <typename Operation>
GRAFT_WIDEST_VECTORS bool ApplyUnlessSubnormal(const char* __restrict a, const char* __restrict b, int64_t count,
                                               char* __restrict to) {
  // Orders numbers by magnitude, but with zero last.
  const auto rank = [](float number) { return (std::bit_cast<uint32_t>(number) << 1U) - 1; };
  uint32_t least = UINT32_MAX;
  for (int64_t i = 0; i < count; ++i) {
    float x = 0;
    float y = 0;
    std::memcpy(&x, a + (i * sizeof(float)), sizeof(float));
    std::memcpy(&y, b + (i * sizeof(float)), sizeof(float));
    const float result = Operation()(x, y);
    std::memcpy(to + (i * sizeof(float)), &result, sizeof(float));
    least = std::min(least, std::min(std::min(rank(x), rank(y)), rank(result)));
  }
  return least > rank(std::numeric_limits<float>::min());
}

int64_t FloorMod(int64_t x, int64_t y) {
  const int64_t remainder = x % y;
  return remainder != 0 && (remainder < 0) != (y < 0) ? remainder + y : remainder;
}

int64_t FloorDiv(int64_t x, int64_t y) { return (x / y) - (FloorMod(x, y) != x % y ? 1 : 0); }

bool ApplyDivision(OpId op, DType type, Run<int64_t> a, const ConstRun<int64_t>& b) {
  const auto lowest = static_cast<int64_t>(~uint64_t{0} << ((8 * InfoOf(type).size) - 1));
  if ((b == 0).any() || (a == lowest && b == -1).any()) return false;
  // clang-format off
  switch (op) {
    case op::kFloorDiv: a = a.binaryExpr(b, &FloorDiv); return true;
    case op::kFloorMod: a = a.binaryExpr(b, &FloorMod); return true;
    case op::kMod: case op::kTruncateMod: a -= a / b * b; return true;
    default: a /= b; return true;
  }
  // clang-format on
}

}  // namespace

bool ApplyOp(OpId op, DType /*type*/, std::span<float> a, const float* b) {
  return ApplyFloat<float>(op, {a.data(), std::ssize(a)}, {b, std::ssize(a)});
}

bool ApplyOp(OpId op, DType /*type*/, std::span<double> a, const double* b) {
  return ApplyFloat<double>(op, {a.data(), std::ssize(a)}, {b, std::ssize(a)});
}

bool ApplyOp(OpId op, DType type, std::span<int64_t> a, const int64_t* b) {
  const Run<int64_t> signed_a(a.data(), std::ssize(a));
  const ConstRun<int64_t> signed_b(b, std::ssize(a));
  // Unsigned, so that overflow wraps as it does in TensorFlow's kernels.
  Run<uint64_t> x(reinterpret_cast<uint64_t*>(a.data()), std::ssize(a));
  const ConstRun<uint64_t> y(reinterpret_cast<const uint64_t*>(b), std::ssize(a));
  const auto shifts_fit = [&] { return (y < uint64_t{8} * InfoOf(type).size).all(); };
  // clang-format off
  switch (op) {
    case op::kAdd: case op::kAddV2: case op::kAddN: case op::kBiasAdd: x += y; return true;
    case op::kSub: x -= y; return true;
    case op::kMul: x *= y; return true;
    case op::kSquaredDifference: x = (x - y).square(); return true;
    case op::kSquare: x = x.square(); return true;
    case op::kNeg: x = uint64_t{0} - x; return true;
    case op::kAbs: x = (signed_a < 0).select(uint64_t{0} - x, x); return true;
    case op::kInvert: x = x.unaryExpr(std::bit_not<uint64_t>()); return true;
    case op::kLogicalNot: x = uint64_t{1} - x; return true;
    case op::kBitwiseAnd: case op::kLogicalAnd: x = x.binaryExpr(y, std::bit_and<uint64_t>()); return true;
    case op::kBitwiseOr: case op::kLogicalOr: x = x.binaryExpr(y, std::bit_or<uint64_t>()); return true;
    case op::kBitwiseXor: x = x.binaryExpr(y, std::bit_xor<uint64_t>()); return true;
    case op::kLeftShift:
      x = x.binaryExpr(y, [](uint64_t bits, uint64_t by) { return bits << (by % 64); });
      return shifts_fit();
    case op::kRightShift:
      x = signed_a.binaryExpr(y.cast<int64_t>(), [](int64_t bits, int64_t by) { return bits >> (by & 63); })
              .cast<uint64_t>();
      return shifts_fit();
    case op::kDiv: case op::kTruncateDiv: case op::kFloorDiv: case op::kFloorMod: case op::kMod: case op::kTruncateMod:
      return ApplyDivision(op, type, signed_a, signed_b);
    default: return ApplyOrdering(op, signed_a, signed_b);
  }
  // clang-format on
}

bool ApplyToNormalFloats(OpId op, const char* a, const char* b, int64_t count, char* to) {
  // clang-format off
  switch (op) {
    case op::kAdd: case op::kAddV2: return ApplyUnlessSubnormal<std::plus<>>(a, b, count, to);
    case op::kSub: return ApplyUnlessSubnormal<std::minus<>>(a, b, count, to);
    case op::kMul: return ApplyUnlessSubnormal<std::multiplies<>>(a, b, count, to);
    default: return false;
  }
  // clang-format on
}

void MultiplyMatrices(const double* a, const double* b, int64_t rows, int64_t inner, int64_t columns, double* product) {
  // Row by row: Eigen's blocked product takes longer to compile than the rest of this file.
  for (int64_t row = 0; row < rows; ++row) {
    Run<double> total(product + (row * columns), columns);
    total.setZero();
    for (int64_t k = 0; k < inner; ++k) total += a[(row * inner) + k] * ConstRun<double>(b + (k * columns), columns);
  }
}

}  // namespace graft
