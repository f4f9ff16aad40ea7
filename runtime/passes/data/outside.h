// Where datasets and errors pass between a module and code that Graft does not see.
#pragma once

#include <vector>

#include "runtime/passes/data/stages.h"

namespace graft::data {

// The nodes that may give a dataset which the outside has built, so that any stages may come before them.
std::vector<Place> FindEntrances(Module& module);
// The nodes that may hand a dataset to the outside, so that any stages may come after them.
std::vector<Place> FindExits(Module& module);

// Where errors are ignored, an op that fails drops an element. So it must run even if nothing needs its value.
class Failures {
 public:
  explicit Failures(const Module& module);

  // Whether the ops that compute the tensor may stop running.
  bool MaySkip(const Graph& graph, Tensor tensor) const;

 private:
  const Module& module_;
  bool matter_at_top_;
  bool matter_in_functions_;
};

}  // namespace graft::data
