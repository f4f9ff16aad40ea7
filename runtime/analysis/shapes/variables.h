// Decides whether variables keep their declared shapes. TensorFlow does not enforce those: an assignment may store any.
#pragma once

#include "absl/functional/function_ref.h"
#include "runtime/analysis/op_shapes/tensor_info.h"
#include "runtime/graph/module.h"

namespace graft {

bool RefVariablesKeepShapes(const Module& module);

// By induction over the assignments: `info_of` must assume that they do.
bool ResourceVariablesKeepShapes(const Module& module,
                                 absl::FunctionRef<const TensorInfo&(const Graph&, Tensor)> info_of);

}  // namespace graft
