// One GraphDef: the top-level graph, its function library, and the tables that they share.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/graph/kind.h"
#include "runtime/graph/value_table.h"
#include "schema/arena.h"
#include "schema/op_table.h"

namespace graft {

struct Function {
  Function(std::string_view name, int graph_id, Arena& arena) : name(name), body(graph_id, arena) {}

  std::string_view name;
  Graph body;
  // _Arg and _Retval nodes of the body, named as in the signature. Attr T is a placeholder in a template.
  std::vector<NodeId> arguments;
  std::vector<NodeId> results;
  std::vector<NamedValue> attrs;  // Sorted by name. They point into the module's arena.
  bool is_stateful = false;       // As the signature says.
  // The serialized FunctionDef, from which all but the body is written back. Empty for a new function.
  std::string_view source;
  // Of a new function that is a variant of another: a serialized FunctionDef without nodes, `ret` and `attr`. It is
  // written in place of a plain signature, and names the control outputs.
  std::string_view header;
  // The outside can call it: an object graph or the gradient table names it.
  bool kept = false;
};

class Module {
 public:
  Module();
  ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  // Custom ops must be added here before any node that uses them.
  OpTable& ops() { return ops_; }
  const OpTable& ops() const { return ops_; }
  ValueTable& values() { return values_; }
  const ValueTable& values() const { return values_; }
  KindTable& kinds() { return kinds_; }
  const KindTable& kinds() const { return kinds_; }
  Arena& arena() { return arena_; }

  Graph& graph() { return graph_; }
  const Graph& graph() const { return graph_; }
  // The top level, then each function's body.
  std::vector<Graph*> AllGraphs();
  // Null for the top level.
  Function* FunctionOf(const Graph& body) const;

  // In library order.
  const std::vector<Function*>& functions() const { return functions_; }
  Function* FindFunction(std::string_view name) const;
  // The id of its body, without a visit to it. It is that of the top level, 0, if there is no such function.
  int FindFunctionId(std::string_view name) const;
  // An empty function, outside the library until it is added. Its name is `name`, with a suffix if that is taken.
  std::unique_ptr<Function> NewFunction(std::string_view name);
  Function& AddFunction(std::unique_ptr<Function> function);
  // Pointers to them stay valid.
  void RemoveFunctions(Items<Function*> unwanted);
  // Extend a new function's signature. Names get a suffix where needed.
  Tensor AddArgument(Function& function, std::string_view name, DType type);
  void AddResult(Function& function, std::string_view name, DType type, Tensor value);

  // Over the top level and the library.
  int64_t num_nodes() const;
  // Grows with each edit of any graph or of the library.
  uint64_t version() const;

  int producer = 0;  // The GraphDef version that wrote it.
  // The top level is a function of a larger program. Otherwise a dataset that it returns is a whole pipeline.
  bool is_partial = false;
  // The serialized GraphDef, from which all that is not a node or a function is written back.
  std::string_view source;

 private:
  struct Library;

  Arena arena_;
  OpTable ops_;
  ValueTable values_;
  KindTable kinds_;
  Graph graph_;
  std::vector<Function*> functions_;
  std::unique_ptr<Library> library_;
};

// The names of the functions that nodes of this kind refer to: as their op, or anywhere in an attr.
std::vector<std::string_view> FunctionsNamedBy(const Kind& kind);

inline constexpr std::string_view kColocationPrefix = "loc:@";
// The node names in a `_class` attr, without that prefix.
std::vector<std::string_view> ColocationTargets(const Kind& kind);

}  // namespace graft
