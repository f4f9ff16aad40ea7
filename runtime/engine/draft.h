// The nodes and functions that a rule has asked for. None is in the graph until a rewrite commits.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "runtime/analysis/evaluate/evaluate.h"
#include "runtime/engine/reason.h"
#include "runtime/graph/module.h"

namespace graft {

// A draft node's id is below kNoNode, so that a Tensor can name either sort of node.
constexpr bool IsDraft(NodeId node) { return node < kNoNode; }
constexpr bool IsTensor(Value value) { return value.is(Value::Type::kTensor); }

class Draft {
 public:
  struct Node {
    const Kind* kind = nullptr;  // Null for a constant until KindOf is asked, so that an unused one costs nothing.
    std::span<const Tensor> inputs;
    const Constant* constant = nullptr;
    ValueId device = kAbsent;           // If the rule set one.
    NodeId copy_of = kNoNode;           // The graph node that `with` was applied to.
    bool is_fold = false;               // It stands for the value of inputs[0], which is computed as late as can be.
    std::span<const Constant> outputs;  // Once it has been evaluated, as part of a fold.
    bool used = false;                  // The replacement needs it.
    NodeId placed = kNoNode;            // Its id in the graph, once committed.
  };

  Draft(Module& module, Reason& reason) : module_(module), reason_(reason) {}

  void SetGraph(const Graph& graph) { graph_ = &graph; }
  // Starts an attempt at a rule. A dry run is one that will not commit, and does not compute with large constants.
  void Begin(Accuracy accuracy, bool dry_run);
  bool dry_run() const { return dry_run_; }
  bool gave_up_on_large_fold() const { return gave_up_on_large_fold_; }

  Module& module() { return module_; }
  const Graph& graph() const { return *graph_; }
  Reason& reason() { return reason_; }
  // Lasts until the next attempt.
  Arena& arena() { return arena_; }

  int size() const { return static_cast<int>(nodes_.size()); }
  static constexpr NodeId IdAt(int index) { return kNoNode - 1 - index; }
  Node& operator[](NodeId node) { return nodes_[kNoNode - 1 - node]; }

  Tensor Add(const Node& node);
  Tensor AddConstant(const Constant* constant) { return Add({.constant = constant}); }
  // Nothing if a leaf below `tensor` is not constant. Of graph nodes, only the `matched` are looked into.
  std::optional<Tensor> AddFold(Tensor tensor, std::span<const NodeId> matched);
  // Turns a fold into its constant. False if that cannot be computed.
  bool Force(NodeId fold);

  // These take tensors and nodes of either sort.
  const Kind& KindOf(NodeId node) { return IsDraft(node) ? KindOfDraft(node) : graph_->kind(node); }
  std::span<const Tensor> InputsOf(NodeId node) { return IsDraft(node) ? (*this)[node].inputs : graph_->inputs(node); }
  DType TypeOf(Tensor tensor) {
    if (IsDraft(tensor.node)) return TypeOfDraft(tensor);
    const DType type = graph_->kind(tensor.node).output_type(tensor.port);
    return type != DType::kInvalid ? type : TypeExpectedOf(tensor);
  }
  // Null unless it is a constant.
  const Constant* ConstantOf(Tensor tensor);

  void AddFunction(std::unique_ptr<Function> function) { functions_.push_back(std::move(function)); }
  // One of those, or else one of the library. Null if there is none.
  Function* FindFunction(std::string_view name) const;
  // Moves the new functions that `kind` needs into the library.
  void CommitFunctions(const Kind& kind);
  // For work on new functions that later rewrites may spare. It is done when the sweep is over.
  void Defer(std::function<void()> work) { deferred_.push_back(std::move(work)); }
  void DoDeferred() {
    for (const std::function<void()>& work : std::exchange(deferred_, {})) work();
  }

 private:
  const Kind& KindOfDraft(NodeId node);
  DType TypeOfDraft(Tensor tensor);
  DType TypeExpectedOf(Tensor tensor) const;
  const Constant* Compute(Tensor tensor);

  Module& module_;
  Reason& reason_;
  const Graph* graph_ = nullptr;
  Arena arena_;
  std::vector<Node> nodes_;
  std::vector<std::unique_ptr<Function>> functions_;
  std::vector<std::function<void()>> deferred_;
  Accuracy accuracy_ = Accuracy::kExact;
  bool dry_run_ = false;
  bool gave_up_on_large_fold_ = false;
};

}  // namespace graft
