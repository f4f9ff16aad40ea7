// Computes ops over constants, as TensorFlow's CPU kernels do.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/graph/kind.h"
#include "schema/arena.h"
#include "schema/value.h"

namespace graft {

enum class Accuracy : uint8_t {
  kExact,        // Only what gives TensorFlow's bits.
  kApproximate,  // Float results may round differently.
};

// Whether Evaluate supports the op for some inputs.
bool CanEvaluate(OpId op);

// The op's outputs, in `arena` or sharing an input's bytes. Empty if the op is not supported for these inputs or at
// this accuracy, if it would fail at run time, or if the result would be far larger than the inputs.
std::span<const Constant> Evaluate(const Kind& kind, std::span<const Constant* const> inputs, Accuracy accuracy,
                                   Arena& arena);

}  // namespace graft
