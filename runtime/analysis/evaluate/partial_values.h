// Evaluates ops over small integer tensors whose elements are only partly known, as those of a Shape often are.
#pragma once

#include <span>

#include "runtime/analysis/op_shapes/tensor_info.h"
#include "runtime/graph/kind.h"
#include "schema/arena.h"

namespace graft {

// Adds what can be known of their elements to `outputs`, which InferOutputs gave for these inputs.
void InferValues(const Kind& kind, std::span<const TensorInfo* const> inputs, std::span<TensorInfo> outputs,
                 Arena& arena);

}  // namespace graft
