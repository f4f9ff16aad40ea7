// A virtual placer: which nodes TensorFlow would put on a GPU, given a kernel there.
#pragma once

#include <vector>

#include "runtime/graph/module.h"

namespace graft::layout {

class Placement {
 public:
  explicit Placement(Module& module);

  // False if the node, one colocated with it or a caller of its function names another kind of device, and in a
  // function that a dataset runs.
  bool OnGpu(const Graph& graph, NodeId node) const { return !off_gpu_[graph.id()][node]; }

 private:
  std::vector<std::vector<bool>> off_gpu_;  // By graph and node.
};

}  // namespace graft::layout
