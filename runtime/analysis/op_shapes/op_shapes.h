// Each op's shape function: what its outputs are like whenever it succeeds, given what its inputs are like.
#pragma once

#include <span>

#include "runtime/analysis/op_shapes/tensor_info.h"
#include "runtime/graph/kind.h"
#include "schema/arena.h"

namespace graft {

// Whether each attr of a regular kind has a value that the op allows.
bool AttrsAreAllowed(const Kind& kind);

// Ops that have no inputs to go by (constants, placeholders, variables), Merge and calls have none: their outputs
// depend on the rest of the module, so Shapes sees to them.
bool HasShapeFunction(OpId op);

// One for each output, in `arena` or sharing an input's arrays. Empty if the op has no shape function, the kind is
// irregular or the number of inputs is wrong. Where the inputs show that the op would fail, its outputs are unranked.
std::span<TensorInfo> InferOutputs(const Kind& kind, std::span<const TensorInfo* const> inputs, Arena& arena);

}  // namespace graft
