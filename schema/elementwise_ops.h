// The ops whose every result element depends only on the elements in the same place, whatever the shapes are.
#pragma once

#include "schema/op_ids.h"
#include "schema/op_table.h"

namespace graft::op {

// clang-format off
// Of one numeric or bool tensor.
inline constexpr OpId kUnaryElementwise[] = {
    kAbs, kAcos, kAcosh, kAngle, kAsin, kAsinh, kAtan, kAtanh, kCast, kCeil, kComplexAbs, kConj, kCos, kCosh, kDigamma,
    kElu, kErf, kErfc, kErfinv, kExp, kExpm1, kFloor, kImag, kInv, kInvert, kIsFinite, kIsInf, kIsNan, kLeakyRelu,
    kLgamma, kLog, kLog1p, kLogicalNot, kNeg, kOnesLike, kReal, kReciprocal, kRelu, kRelu6, kRint, kRound, kRsqrt,
    kSelu, kSigmoid, kSign, kSin, kSinh, kSoftplus, kSoftsign, kSqrt, kSquare, kTan, kTanh, kZerosLike};

// Of two tensors, which are broadcast. Equal and NotEqual are left out: they may give a scalar where that fails.
inline constexpr OpId kBinaryElementwise[] = {
    kAdd, kAddV2, kAtan2, kBitwiseAnd, kBitwiseOr, kBitwiseXor, kComplex, kDiv, kDivNoNan, kFloorDiv, kFloorMod,
    kGreater, kGreaterEqual, kLeftShift, kLess, kLessEqual, kLogicalAnd, kLogicalOr, kMaximum, kMinimum, kMod, kMul,
    kMulNoNan, kPow, kRealDiv, kRightShift, kSquaredDifference, kSub, kTruncateDiv, kTruncateMod, kXdivy, kXlog1py,
    kXlogy};

// From or to strings. Any input but the first is a scalar.
inline constexpr OpId kTextElementwise[] = {
    kAsString, kRegexFullMatch, kRegexReplace, kStaticRegexFullMatch, kStaticRegexReplace, kStringLength, kStringLower,
    kStringStrip, kStringToHashBucket, kStringToHashBucketFast, kStringToHashBucketStrong, kStringToNumber,
    kStringUpper};
// clang-format on

}  // namespace graft::op
