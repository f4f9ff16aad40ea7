#include "runtime/passes/fold_constants/replace.h"

#include <algorithm>
#include <vector>

#include "runtime/analysis/constants.h"
#include "runtime/analysis/effects.h"
#include "runtime/analysis/shapes/shapes.h"
#include "runtime/engine/anchors.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

// More control edges than this are shared through one node, or a chain of folds would copy them over and over.
constexpr size_t kMaxCopiedControls = 32;

// What a constant must wait for, so as to run when, and only when, `node` did.
std::vector<NodeId> ControlsFor(PassContext& context, Graph& graph, NodeId node) {
  std::vector<NodeId> controls;
  const auto inherit = [&](NodeId from) {
    for (const Tensor control : graph.controls(from)) controls.push_back(control.node);
  };
  inherit(node);
  for (int i = 0; i < graph.num_inputs(node); ++i) {
    const Tensor input = graph.input(node, i);
    const NodeId source = FindConstNode(graph, input);
    if (source == kNoNode) {
      if (context.effects().OrdersConsumers(graph, input.node)) {
        controls.push_back(AnchorOf(context.module(), graph, input));
      }
      continue;
    }
    for (NodeId link = input.node;; link = graph.input(link, 0).node) {
      const bool shared = graph.controls(link).size() > kMaxCopiedControls && graph.num_data_uses(link) > 1;
      shared ? controls.push_back(link) : inherit(link);
      if (shared || link == source) break;
    }
  }
  std::ranges::sort(controls);
  controls.erase(std::ranges::unique(controls).begin(), controls.end());
  return controls;
}

std::vector<NamedValue> CarriedAttrs(const Kind& kind) {
  if (!kind.has_internal_attrs) return {};
  std::vector<NamedValue> attrs = kind.ListAttrs();
  std::erase_if(attrs, [](const NamedValue& attr) {
    return !attr.name.starts_with('_') || ClassifyInternalAttr(attr.name) == InternalAttr::kHint;
  });
  return attrs;
}

bool IsUnused(const Graph& graph, NodeId node) {
  return graph.alive(node) && !graph.has_uses(node) && !graph.Has(node, flag::kPinned);
}

// Now rather than at the next pruning, so that the next fold can see which weights have no other consumer.
void EraseIfUnused(Graph& graph, Tensor constant) {
  if (!graph.alive(constant.node) || FindConstNode(graph, constant) == kNoNode) return;
  for (NodeId node = constant.node; node != kNoNode && IsUnused(graph, node);) {
    const NodeId next = graph.op(node) == op::kIdentity ? graph.input(node, 0).node : kNoNode;
    graph.Erase(node);
    node = next;
  }
}

}  // namespace

void ReplaceWithConstants(PassContext& context, Graph& graph, NodeId node, std::span<const Constant> values,
                          Arena& donor) {
  KindTable& kinds = context.module().kinds();
  const std::vector<NamedValue> carried = CarriedAttrs(graph.kind(node));
  const std::vector<Tensor> inputs(graph.inputs(node).begin(), graph.inputs(node).end());
  std::vector<NodeId> controls = ControlsFor(context, graph, node);
  if (controls.size() > 1 && controls.size() * values.size() > kMaxCopiedControls) {
    controls = {graph.Add(node, kinds.Make(op::kNoOp, carried), {}, controls)};
  }
  const auto const_kind = [&](int port) -> const Kind& {
    return kinds.With(kinds.MakeConst(values[port], &donor), carried);
  };

  if (values.size() == 1) {
    graph.SetKind(node, const_kind(0));
    graph.SetInputs(node, {});
    graph.SetControls(node, controls);
    context.shapes().Forget(graph, node);
  } else {
    std::vector<NodeId> constants(values.size(), kNoNode);
    std::vector<Use> uses;
    for (const Use use : graph.uses(node)) uses.push_back(use);
    for (const Use use : uses) {
      if (use.port < 0 || use.port >= std::ssize(values) || values[use.port].dtype == DType::kInvalid) continue;
      NodeId& constant = constants[use.port];
      if (constant == kNoNode) constant = graph.Add(node, const_kind(use.port), {}, controls);
      graph.SetInput(use.consumer, use.index, {constant, 0});
    }
    if (IsUnused(graph, node)) graph.Erase(node);
  }
  for (const Tensor input : inputs) EraseIfUnused(graph, input);
}

}  // namespace graft
