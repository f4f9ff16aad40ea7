// Infers what is certain about tensors' shapes and dtypes.
#pragma once

#include <memory>

#include "runtime/graph/module.h"
#include "schema/value.h"

namespace graft {

// Answers are worked out on demand and remembered. They stay true across rewrites that keep values.
class Shapes {
 public:
  explicit Shapes(const Module& module);
  ~Shapes();

  // A shape Value, possibly unranked, that lives as long as this object.
  Value ShapeOf(const Graph& graph, Tensor tensor);

  // To be called when a node becomes another op.
  void Forget(const Graph& graph, NodeId node);

 private:
  struct Cache;
  std::unique_ptr<Cache> cache_;
};

}  // namespace graft
