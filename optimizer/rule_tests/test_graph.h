// Builds the graphs that a `test` block describes.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/unit.h"
#include "runtime/graph/module.h"

namespace graft {

struct TestGraph {
  std::unique_ptr<Module> module;
  // Placeholders, named as in the test.
  std::vector<NodeId> inputs;
  // "results/0" and so on: an Identity of each result, or a NoOp that waits for one with no outputs. No rule matches
  // them, and they keep the results alive without pinning their names.
  std::vector<NodeId> sinks;

  // What the sinks take now. A node with no outputs has kControlPort.
  std::vector<Tensor> results() const;

  Tensor AddInput(std::string_view name, DType type, Value shape);
  void AddSink(Tensor result);
};

// It knows the custom ops that the unit imports, and those of `op_lists`.
TestGraph EmptyTestGraph(const compiler::Unit& unit, std::span<const std::string> op_lists);

enum class TestSide : uint8_t { kBefore, kExpected };

// `op_lists` are the serialized OpLists that the unit was compiled with, besides its imports.
absl::StatusOr<TestGraph> BuildTestGraph(const compiler::Unit& unit, const compiler::checked::Test& test, TestSide side,
                                         std::span<const std::string> op_lists = {});

}  // namespace graft
