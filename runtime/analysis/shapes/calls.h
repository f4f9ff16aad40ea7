// Carries what is known of tensors into and out of functions.
#pragma once

#include <span>

#include "absl/container/inlined_vector.h"
#include "runtime/analysis/shapes/solver.h"

namespace graft {

// How a node runs functions of the library.
struct Call {
  // Of a While, the body and then the condition. Empty if the node is not a call that Graft understands.
  absl::InlinedVector<const Function*, 2> callees;
  // The node's inputs from here on are the arguments.
  int first_argument = 0;
  // The results are the next iteration's arguments, so the node's outputs describe every iteration's.
  bool loops = false;
};

Call DescribeCall(const Module& module, const Kind& kind);

// The outputs of a call, If, Case or While, found by solving the functions for these inputs. May be empty.
std::span<TensorInfo> InferCall(SolverContext& context, const Kind& kind, std::span<const TensorInfo* const> inputs);

}  // namespace graft
