#include "runtime/passes/data/emitter.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "runtime/analysis/shapes/shapes.h"
#include "schema/constant.h"
#include "schema/op_ids.h"
#include "xxhash.h"

namespace graft::data {

std::vector<NamedValue> Emitter::InferAttrs(OpId op, Items<Tensor> inputs) {
  const OpSchema& schema = *module_.ops().schema(op);
  std::vector<NamedValue> attrs;
  size_t next = 0;
  for (const ArgDef& arg : schema.inputs) {
    const size_t length = arg.is_list() ? inputs.size() + 1 - schema.inputs.size() : 1;
    std::vector<Value> types;
    for (const Tensor input : inputs.subspan(next, length)) types.push_back(Value::Of(DTypeOf(graph_, input)));
    next += length;
    if (arg.number_attr >= 0) attrs.push_back({schema.attrs[arg.number_attr].name, Value::Int(std::ssize(types))});
    if (arg.type_list_attr >= 0) attrs.push_back({schema.attrs[arg.type_list_attr].name, List(types)});
    if (arg.type_attr >= 0) attrs.push_back({schema.attrs[arg.type_attr].name, types.front()});
  }
  return attrs;
}

NodeId Emitter::Add(const Kind& kind, Items<Tensor> inputs) {
  return origin_ == kNoNode ? graph_.AddNamed(kind.schema->name, kind, inputs) : graph_.Add(origin_, kind, inputs);
}

Tensor Emitter::Op(OpId op, Items<Tensor> inputs, Items<NamedValue> attrs) {
  std::vector<NamedValue> all = InferAttrs(op, inputs);
  all.insert(all.end(), attrs.begin(), attrs.end());
  return {Add(module_.kinds().Make(op, all), inputs), 0};
}

void Emitter::Redefine(NodeId node, OpId op, Items<Tensor> inputs, Items<NamedValue> attrs) {
  std::vector<NamedValue> all = InferAttrs(op, inputs);
  std::ranges::copy_if(graph_.kind(node).ListAttrs(), std::back_inserter(all),
                       [](const NamedValue& attr) { return attr.name.starts_with('_'); });
  all.insert(all.end(), attrs.begin(), attrs.end());
  graph_.SetKind(node, module_.kinds().Make(op, all));
  graph_.SetInputs(node, inputs);
}

Tensor Emitter::Const(Value nested_lists, DType type) {
  return {Add(module_.kinds().MakeConst(*MakeConstant(nested_lists, type, arena_)), {}), 0};
}

Tensor Emitter::Ints(Items<int64_t> values, DType type) {
  std::vector<Value> items;
  for (const int64_t value : values) items.push_back(Value::Int(value));
  return Const(Value::List(items), type);
}

Tensor Emitter::Index(Tensor tensor, int64_t index) {
  return Op(op::kStridedSlice, {tensor, Ints({index}), Ints({index + 1}), Ints({1})},
            {{"shrink_axis_mask", Value::Int(1)}});
}

Value Emitter::Types(const Function& function, std::span<const NodeId> ports) {
  const std::span<Value> types = arena_.Allocate<Value>(ports.size());
  std::ranges::transform(ports, types.begin(), [&](NodeId port) { return Value::Of(TypeOfPort(function, port)); });
  return Value::List(types);
}

Emitter::Copy Emitter::Inline(const Function& function, Items<Tensor> arguments) {
  const Graph& original = function.body;
  Copy copy = {.nodes = std::vector<NodeId>(original.id_limit(), kNoNode)};
  std::vector<Tensor> moved(original.id_limit());
  for (size_t i = 0; i < arguments.size(); ++i) moved[function.arguments[i]] = arguments[i];
  const auto copy_of = [&](Tensor tensor) {
    return copy.nodes[tensor.node] == kNoNode ? moved[tensor.node] : Tensor{copy.nodes[tensor.node], tensor.port};
  };

  // Nodes come in any order and may form loops, so a copy reads itself in place of one that is not made yet.
  const NodeId first_copied = graph_.id_limit();
  std::vector<Tensor> inputs;
  for (NodeId node = 0; node < original.id_limit(); ++node) {
    if (original.Has(node, flag::kErased | flag::kArgument | flag::kResult)) continue;
    inputs.clear();
    for (const Tensor input : original.inputs(node))
      inputs.push_back(moved[input.node].node == kNoNode ? Tensor{graph_.id_limit(), 0} : copy_of(input));
    const NodeId added = graph_.AddNamed(original.name(node), original.kind(node), inputs);
    moved[node].node = copy.nodes[node] = added;
    graph_.SetDevice(added, original.device(node));
    for (const NodeFlags kept : {flag::kControlOutput, flag::kColocated}) {
      if (original.Has(node, kept)) graph_.SetFlags(added, kept);
    }
  }
  for (NodeId node = 0; node < original.id_limit(); ++node) {
    const NodeId added = copy.nodes[node];
    if (added == kNoNode) continue;
    inputs.clear();
    for (const Tensor input : original.inputs(node)) inputs.push_back(copy_of(input));
    graph_.SetInputs(added, inputs);
    for (const Tensor control : original.controls(node)) graph_.AddControl(added, moved[control.node].node);
    graph_.SetKind(added, KindInCopy(original, node, moved, first_copied));
  }
  for (const NodeId result : function.results) copy.results.push_back(copy_of(original.input(result, 0)));
  return copy;
}

const Kind& Emitter::KindInCopy(const Graph& original, NodeId node, std::span<const Tensor> moved,
                                NodeId first_copied) {
  const Kind& kind = original.kind(node);
  if (kind.extras.empty() && !kind.Is(fact::kEnter)) return kind;
  std::vector<Value> colocations;
  for (const std::string_view name : ColocationTargets(kind)) {
    const NodeId target = original.Find(name);
    if (target == kNoNode) continue;
    colocations.push_back(Value::String(arena_.Copy(absl::StrCat(kColocationPrefix, graph_.name(moved[target].node)))));
  }
  std::vector<NamedValue> changes = {{"_output_shapes", Value()},
                                     {"_class", colocations.empty() ? Value() : List(colocations)}};
  // Two bodies may each have a V1 loop of one name.
  if (const Value frame = kind.attr("frame_name"); kind.Is(fact::kEnter) && frame.is(Value::Type::kString)) {
    changes.push_back({"frame_name", Value::String(arena_.Copy(absl::StrCat(frame.text(), "_", first_copied)))});
  }
  return module_.kinds().With(kind, changes);
}

std::unique_ptr<Function> NewStageFunction(Module& module, std::string_view stem, std::string_view identity) {
  const uint64_t digest = XXH3_64bits(identity.data(), identity.size());
  std::unique_ptr<Function> function = module.NewFunction(absl::StrCat(stem, "_", absl::Hex(digest, absl::kZeroPad16)));
  function->attrs = {{"_tf_data_function", Value::Bool(true)}};
  return function;
}

std::vector<Tensor> CopyArguments(Module& module, Function& function, const Function& model,
                                  std::span<const NodeId> arguments) {
  std::vector<Tensor> copies;
  for (const NodeId node : arguments) {
    copies.push_back(module.AddArgument(function, model.body.name(node), TypeOfPort(model, node)));
  }
  return copies;
}

void CopyResults(Module& module, Function& function, const Function& model, std::span<const Tensor> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    module.AddResult(function, model.body.name(model.results[i]), TypeOfPort(model, model.results[i]), values[i]);
  }
}

}  // namespace graft::data
