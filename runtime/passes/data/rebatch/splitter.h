// Makes the function with which a flat_map cuts each batch into the workers' shares.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "runtime/passes/data/emitter.h"
#include "runtime/passes/data/rebatch/components.h"
#include "runtime/passes/data/rebatch/widener.h"

namespace graft::data {

// The shapes of the shares of batches that have these.
Value ShareShapes(Emitter& emit, std::span<const Value> shapes, int64_t num_workers);

class Splitter {
 public:
  Splitter(Module& module, int64_t num_workers) : module_(module), num_workers_(num_workers), widener_(module) {}

  // The attrs of the FlatMapDataset. A batch of n rows gives min(n, num_workers) shares, the longer ones first, or
  // more if n is over its batch size. None of the components may be opaque.
  std::vector<NamedValue> Attrs(Emitter& emit, std::span<const Component> components);

 private:
  const Function& MakeSplit(std::span<const Component> components, std::span<const NamedValue> element_attrs,
                            const std::string& identity);
  const Function& MakeShare(std::span<const Component> components, const Graph& caller,
                            std::span<const Tensor> captures, const std::string& identity);

  Module& module_;
  int64_t num_workers_;
  Widener widener_;
  absl::flat_hash_map<std::string, const Function*> made_;
};

}  // namespace graft::data
