#include "optimizer/rule_tests/test_graph.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/lower/lower.h"
#include "runtime/engine/interpreter.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

namespace checked = compiler::checked;

// Builds `count` of the results, from `first` on. `add_input` makes the node of an input that is not a const.
template <typename AddInput>
absl::StatusOr<std::vector<Tensor>> Build(const compiler::Unit& unit, const checked::Rule& source, size_t first,
                                          size_t count, Module& module, Graph& graph, const AddInput& add_input) {
  const compiler::LoweredGraph lowered = compiler::LowerGraph(unit, source);
  std::vector<Value> slots;
  for (const checked::Variable& variable : source.variables) {
    if (variable.origin != checked::Variable::Origin::kTestInput) continue;
    slots.push_back(
        Value::Of(variable.constant == nullptr
                      ? add_input(variable)
                      : Tensor{graph.AddNamed(variable.name, module.kinds().MakeConst(*variable.constant), {})}));
  }
  slots.resize(lowered.num_slots);
  return BuildGraph(lowered.program, lowered.steps, std::span(lowered.results).subspan(first, count), slots, module,
                    graph);
}

absl::Status AddFunction(const compiler::Unit& unit, const checked::Rule& source, Module& module) {
  std::unique_ptr<Function> function = module.NewFunction(source.name);
  Graph& body = function->body;
  const absl::StatusOr<std::vector<Tensor>> results = Build(
      unit, source, 0, source.results.size(), module, body,
      [&](const checked::Variable& argument) { return module.AddArgument(*function, argument.name, argument.dtype); });
  if (!results.ok())
    return absl::InvalidArgumentError(absl::StrCat("in ", source.name, ": ", results.status().message()));
  for (const Tensor result : *results) {
    const DType type = body.kind(result.node).output_type(result.port);
    if (type == DType::kInvalid)
      return absl::InvalidArgumentError(absl::StrCat("a result of ", source.name, " is not a tensor"));
    module.AddResult(*function, "result", type, result);
  }
  for (NodeId node = 0; node < body.id_limit(); ++node) {
    function->is_stateful |= !body.Has(node, flag::kArgument | flag::kResult) && body.kind(node).Is(fact::kEffects);
  }
  module.AddFunction(std::move(function));
  return absl::OkStatus();
}

NodeId NewSink(Module& module, Tensor result, size_t index) {
  Graph& graph = module.graph();
  const std::string name = absl::StrCat("results/", index);
  // No rule matches a fed node.
  constexpr NodeFlags kFlags = flag::kKept | flag::kFed;
  const Kind& kind = graph.kind(result.node);
  if (kind.num_outputs == 0) {
    const NodeId sink = graph.AddNamed(name, module.kinds().Make(op::kNoOp, {}), {}, kFlags);
    graph.AddControl(sink, result.node);
    return sink;
  }
  const Kind& identity = module.kinds().Make(op::kIdentity, {{"T", Value::Of(kind.output_type(result.port))}});
  return graph.AddNamed(name, identity, {result}, kFlags);
}

}  // namespace

std::vector<Tensor> TestGraph::results() const {
  std::vector<Tensor> tensors;
  for (const NodeId sink : sinks) {
    const std::span<const Tensor> taken = module->graph().all_inputs(sink);
    tensors.insert(tensors.end(), taken.begin(), taken.begin() + (taken.empty() ? 0 : 1));
  }
  return tensors;
}

Tensor TestGraph::AddInput(std::string_view name, DType type, Value shape) {
  const Kind& kind = module->kinds().Make(op::kPlaceholder, {{"dtype", Value::Of(type)}, {"shape", shape}});
  return {inputs.emplace_back(module->graph().AddNamed(name, kind, {}, flag::kKept))};
}

void TestGraph::AddSink(Tensor result) { sinks.push_back(NewSink(*module, result, sinks.size())); }

TestGraph EmptyTestGraph(const compiler::Unit& unit, std::span<const std::string> op_lists) {
  TestGraph built{std::make_unique<Module>()};
  Module& module = *built.module;
  // The version of TensorFlow 2.19. In a graph with none, a scalar placeholder's shape would be unknown.
  constexpr int kProducer = 2129;
  module.producer = kProducer;
  for (const std::string& ops : op_lists) module.ops().AddOpList(ops);
  for (const std::string& ops : unit.definitions.op_lists) module.ops().AddOpList(ops);
  return built;
}

absl::StatusOr<TestGraph> BuildTestGraph(const compiler::Unit& unit, const checked::Test& test, TestSide side,
                                         std::span<const std::string> op_lists) {
  TestGraph built = EmptyTestGraph(unit, op_lists);
  Module& module = *built.module;
  for (const checked::Rule& function : test.functions) {
    if (absl::Status added = AddFunction(unit, function, module); !added.ok()) return added;
  }
  const bool before = side == TestSide::kBefore || test.unchanged;
  const size_t count = before ? test.num_before : test.graphs.results.size() - test.num_before;
  absl::StatusOr<std::vector<Tensor>> results =
      Build(unit, test.graphs, before ? 0 : test.num_before, count, module, module.graph(),
            [&](const checked::Variable& input) { return built.AddInput(input.name, input.dtype, input.shape); });
  if (!results.ok()) return results.status();
  if (count == 0) results->push_back({module.graph().AddNamed("nothing", module.kinds().Make(op::kNoOp, {}), {})});
  for (const Tensor result : *results) built.AddSink(result);
  return built;
}

}  // namespace graft
