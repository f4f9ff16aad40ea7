// Describes a graph's tensors and kernels to the cost model, assuming sizes where they are not known.
#pragma once

#include "gpu_layout/cost_model.h"
#include "gpu_layout/role.h"

namespace graft::layout {

double BytesOf(std::span<const Dim> dims, DType type);

// Of a role whose op has a format.
Kernel DescribeKernel(const Classifier& classifier, const Role& role);

}  // namespace graft::layout
