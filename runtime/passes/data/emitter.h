// Adds nodes to a graph, and copies of function bodies.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/graph/module.h"
#include "schema/arena.h"

namespace graft::data {

class Emitter {
 public:
  // New nodes take their name and device from `origin`, if there is one.
  Emitter(Module& module, Graph& graph, NodeId origin = kNoNode) : module_(module), graph_(graph), origin_(origin) {}

  Graph& graph() const { return graph_; }

  // Attrs that the inputs determine, such as T and N, are inferred. The op may have one list input.
  Tensor Op(OpId op, Items<Tensor> inputs, Items<NamedValue> attrs = {});
  // Makes an existing node that op. It keeps its name, device, control edges and the attrs that start with "_".
  void Redefine(NodeId node, OpId op, Items<Tensor> inputs, Items<NamedValue> attrs = {});

  Tensor Const(Value nested_lists, DType type);
  Tensor Int(int64_t value, DType type = DType::kInt64) { return Const(Value::Int(value), type); }
  Tensor Ints(Items<int64_t> values, DType type = DType::kInt64);
  Tensor Bool(bool value) { return Const(Value::Bool(value), DType::kBool); }
  // `tensor[index]`.
  Tensor Index(Tensor tensor, int64_t index);

  // Attr values, which last as long as this object.
  Value List(Items<Value> items) { return Value::List(arena_.CopyArray<Value>(items)); }
  Value Shape(Items<Value> dims) { return Value::Shape(arena_.CopyArray<Value>(dims)); }
  Value Func(const Function& function) { return Value::Of(arena_.New(FuncRef{.name = function.name})); }
  // Those of some of its arguments or results.
  Value Types(const Function& function, std::span<const NodeId> ports);

  struct Copy {
    std::vector<NodeId> nodes;  // By the original's id; kNoNode for arguments, results and erased nodes.
    std::vector<Tensor> results;
  };
  // Copies the body of `function`, to compute from `arguments`. Shape hints are dropped, as these may have others.
  Copy Inline(const Function& function, Items<Tensor> arguments);

 private:
  std::vector<NamedValue> InferAttrs(OpId op, Items<Tensor> inputs);
  NodeId Add(const Kind& kind, Items<Tensor> inputs);
  const Kind& KindInCopy(const Graph& original, NodeId node, std::span<const Tensor> moved, NodeId first_copied);

  Module& module_;
  Graph& graph_;
  NodeId origin_;
  Arena arena_;
};

// An empty function for a stage to run. Its name is `stem` and a digest of `identity`, which must tell it from any
// other such function, as TensorFlow confuses functions of one name even when they come from different files.
std::unique_ptr<Function> NewStageFunction(Module& module, std::string_view stem, std::string_view identity);

// Adds to `function` an argument like each of these arguments of `model`.
std::vector<Tensor> CopyArguments(Module& module, Function& function, const Function& model,
                                  std::span<const NodeId> arguments);
// Adds to `function` a result like each of `model`'s.
void CopyResults(Module& module, Function& function, const Function& model, std::span<const Tensor> values);

// The type of an argument or result.
inline DType TypeOfPort(const Function& function, NodeId node) { return function.body.kind(node).attr("T").dtype(); }

}  // namespace graft::data
