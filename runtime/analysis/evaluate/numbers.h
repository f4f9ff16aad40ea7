// Converts runs of elements between their dtype and the three types that kernels compute in: float (for half and
// bfloat16 too, as in TensorFlow), double, and int64_t (for bool and all integers).
#pragma once

#include <cstdint>

#include "runtime/analysis/evaluate/evaluate.h"
#include "schema/dtype.h"

// Compiles a function for AVX2 as well, which is used where the processor has it.
#if defined(__x86_64__) && !defined(__clang__)
#define GRAFT_WIDEST_VECTORS [[gnu::target_clones("avx2", "default")]]
#else
#define GRAFT_WIDEST_VECTORS
#endif

namespace graft {

// Kernels work on this many elements at a time, so that their buffers stay in the first-level cache.
inline constexpr int64_t kChunkSize = 1024;

// Calls `visit` with a zero of the type in which `type` is computed.
template <typename Visitor>
bool InComputeType(DType type, const Visitor& visit) {
  if (type == DType::kDouble) return visit(0.0);
  return IsFloating(type) ? visit(0.0F) : visit(int64_t{0});
}

// TensorFlow flushes subnormals on most paths, so at kExact these two fail on one; at kApproximate they flush it.

// Also fails on a uint64 beyond int64.
template <typename T>
bool LoadNumbers(DType type, const char* from, int64_t count, T* to, Accuracy accuracy);
// Rounds floats and wraps integers. A float must be within the range of an integer `type`. Clobbers `from`.
template <typename T>
bool StoreNumbers(T* from, int64_t count, DType type, char* to, Accuracy accuracy);

// Whether a cast to `type` keeps each number but for rounding or truncation.
template <typename T>
bool FitIn(DType type, const T* numbers, int64_t count);

}  // namespace graft
