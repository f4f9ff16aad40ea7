// What the tf.data passes know about dataset ops. Each such node is a stage of a pipeline.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "runtime/graph/module.h"
#include "runtime/io/wire.h"

namespace graft::data {

using StageFacts = uint32_t;

namespace stage {
enum : StageFacts {
  kMap = 1U << 0,            // Calls `f` once on each element of input 0.
  kBatch = 1U << 1,          // Stacks `batch_size` elements.
  kTransparent = 1U << 2,    // Yields just what input 0 does.
  kSelects = 1U << 3,        // Yields elements of input 0, unchanged.
  kFlattens = 1U << 4,       // Yields the elements of the datasets that `f` returns.
  kRereads = 1U << 5,        // May go through its input more than once.
  kStopsEarly = 1U << 6,     // May leave part of its input unread.
  kIgnoresErrors = 1U << 7,  // Goes on after an element that fails.
  kInspects = 1U << 8,       // Depends on which ops the stages before it are.
  kShuffles = 1U << 9,       // Draws from `seed` and `seed2`.
  kIterates = 1U << 10,      // Is not a stage: it hands input 0 to an iterator, or to the outside.
  kConsumes = 1U << 11,      // Is not a stage: it goes through a dataset itself, each time that it runs.
  kAssertsNext = 1U << 12,   // Depends on which ops the stages after it are.
  kScans = 1U << 13,         // Calls `f` once on each element of input 0 and a state.
  kRestores = 1U << 14,      // Is not a stage: it sets an iterator from a checkpoint.
};
}  // namespace stage

StageFacts StageFactsOf(OpId op);
inline bool StageIs(OpId op, StageFacts any_of) { return (StageFactsOf(op) & any_of) != 0; }

// Whether the node's one output is a dataset.
bool IsStage(const Kind& kind);

// A node of any graph of a module.
struct Place {
  Graph* graph = nullptr;
  NodeId node = kNoNode;

  const Kind& kind() const { return graph->kind(node); }
  Place input(int index) const { return {graph, graph->input(node, index).node}; }

  friend bool operator==(Place, Place) = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, Place place) {
    return Hash::combine(std::move(hash), place.graph, place.node);
  }
};

// Field 1 of tensorflow.data.Metadata, the message in a stage's `metadata` attr.
inline constexpr uint32_t kNameTag = wire::Bytes(1);

// As "'name' (Op)", with the name that the user gave the stage, and the function if it is in one. A node that a rewrite
// added goes by the node that it was made for.
std::string Describe(const Module& module, Place place);

// These three need a well-formed node. The flat index of an OpDef input, or -1.
int InputIndex(const Kind& kind, std::string_view name);
// The input's value if it is a constant integer or bool.
std::optional<int64_t> ConstantInput(Place place, std::string_view name);
// The tensors that a stage passes to its function after the element.
std::span<const Tensor> Captures(Place place);

// One for each component of an element. Empty if the node does not say.
std::span<const Value> ElementTypes(const Kind& kind);
std::span<const Value> ElementShapes(const Kind& kind);

// The library function that a func attr names. Null if there is none, or if it is a template.
Function* FunctionIn(const Module& module, Value func);
// Whether `func` names `function` as it is, with nothing to be filled in.
bool IsConcrete(const Function& function, const FuncRef& func);

// The node that computes a tensor, looking through Identity and IdentityN.
Tensor Origin(const Graph& graph, Tensor tensor);

}  // namespace graft::data
