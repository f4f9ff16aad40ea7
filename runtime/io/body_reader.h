// Adds parsed nodes to one graph, the top level or a function's body, and resolves the names of their inputs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/graph/module.h"
#include "runtime/io/fault.h"
#include "runtime/io/node_reader.h"

namespace graft {

class BodyReader {
 public:
  // `function` is null for the top level.
  BodyReader(Module& module, Function* function, Faults& faults);

  // Returns kNoNode if it reported a fault instead.
  NodeId Add(const ParsedNode& node, NodeFlags flags = 0);
  // Connects the inputs that name later nodes, and checks the whole. After a fault, some may be left unconnected.
  void Finish();

 private:
  struct Input {
    NodeId consumer;
    int index;
    std::string_view spelling;
  };

  bool Connect(const Input& input);
  NodeId Find(std::string_view name, NodeId consumer) const;
  std::optional<int32_t> NamedPort(NodeId producer, std::string_view output);
  int32_t SpelledPort(std::string_view output);
  void MarkColocated();
  NodeId Reject(const ParsedNode& node, std::string_view place, std::string message);
  void Report(const Input& input, std::string_view problem);
  std::string Describe(std::string_view name, NodeFlags flags) const;
  std::string InFunction() const;

  Module& module_;
  Function* function_;
  Graph& graph_;
  Faults& faults_;
  std::vector<Input> pending_;
  bool may_have_cycle_ = false;  // Some edge does not come from an earlier node.
};

}  // namespace graft
