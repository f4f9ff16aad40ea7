// Compares what two graphs compute by their structure alone.
#pragma once

#include <span>

#include "runtime/graph/module.h"

namespace graft {

// Whether the tensors of two top-level graphs are made by the same ops, attrs and devices from placeholders of the
// same names. Functions are compared by their bodies. Other names, default attrs, hints, control edges, how constants
// are stored, and whether equal nodes are shared all make no difference.
bool SameStructure(const Module& left, std::span<const Tensor> left_results, const Module& right,
                   std::span<const Tensor> right_results);

}  // namespace graft
