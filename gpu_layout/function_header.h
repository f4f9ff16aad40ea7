// What a FunctionDef says besides its nodes: the shapes that it declares, and the header of a variant of it.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "gpu_layout/turn.h"
#include "runtime/graph/module.h"

namespace graft::layout {

// For each argument: its rank, if it is an image, or the shape of its variable, if it is a handle. The results point
// into `arena`.
std::vector<TensorInfo> DeclaredArguments(const Function& function, Arena& arena);

// Gives `variant` the signature and the attrs of `original`, and makes its name known as an op. `turned_ranks` has, for
// each argument, the rank of the image that it takes in the layout `to`, or 0 if it is as it was.
void CopyHeader(Module& module, const Function& original, Function& variant, std::span<const int> turned_ranks,
                Layout to);

}  // namespace graft::layout
