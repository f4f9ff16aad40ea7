// How much larger folding may make a model, on disk and once loaded.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/graph/graph.h"
#include "schema/value.h"

namespace graft {

struct Footprint {
  static Footprint Of(std::span<const Constant> constants);

  int64_t stored = 0;  // Bytes in the file.
  int64_t loaded = 0;  // Bytes in TensorFlow, which expands a splat and keeps it for the whole session.
};

// Lets each fold grow a little, and all of a run's folds together not much.
class GrowthBudget {
 public:
  // The most that the constants which replace `node` may take up. Its inputs count if nothing else needs them.
  Footprint AllowanceFor(const Graph& graph, NodeId node) const;
  // Just before `node` is replaced.
  void Charge(const Graph& graph, NodeId node, Footprint constants);

 private:
  Footprint left_ = {.stored = int64_t{256} << 10, .loaded = int64_t{64} << 20};
};

inline bool Fits(Footprint footprint, Footprint allowance) {
  return footprint.stored <= allowance.stored && footprint.loaded <= allowance.loaded;
}

// What evaluating the op over a weight would give, worked out without reading it. Zero if all inputs are small.
Footprint Forecast(const Kind& kind, std::span<const Constant* const> inputs, Arena& arena);

}  // namespace graft
