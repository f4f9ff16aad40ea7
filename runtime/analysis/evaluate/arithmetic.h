// What each op does to numbers. Comparisons give 0 or 1.
#pragma once

#include <cstdint>
#include <span>

#include "schema/dtype.h"
#include "schema/op_table.h"

namespace graft {

// Each replaces `a` with the op's result over elements of dtype `type`; a unary op ignores `b`. False where TensorFlow
// would fail, or where its answer depends on how its kernel was vectorized.
bool ApplyOp(OpId op, DType type, std::span<float> a, const float* b);
bool ApplyOp(OpId op, DType type, std::span<double> a, const double* b);
bool ApplyOp(OpId op, DType type, std::span<int64_t> a, const int64_t* b);

// The ops that scale and shift weights, in one pass over unaligned floats. False for any other op, and if it meets a
// number that LoadNumbers or StoreNumbers would take for a subnormal.
bool ApplyToNormalFloats(OpId op, const char* a, const char* b, int64_t count, char* to);

// All three are row-major.
void MultiplyMatrices(const double* a, const double* b, int64_t rows, int64_t inner, int64_t columns, double* product);

}  // namespace graft
