#include "authoring/verify/rewrite.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "optimizer/rule_tests/run_test.h"
#include "runtime/engine/interpreter.h"
#include "schema/op_ids.h"

namespace graft::verify {
namespace {

constexpr int kMostRewritesOfATest = 32;
constexpr int64_t kSourceElements = 11;

struct Component {
  DType dtype;
  Dims dims;
};

// What the first stage that reads a dataset says about its elements.
std::vector<Component> ElementsFor(const Module& module, NodeId stage) {
  const Kind& kind = module.graph().kind(stage);
  std::vector<Component> components;
  const Value callee = kind.attr("f");
  if (const Function* function = callee.is(Value::Type::kFunc) ? module.FindFunction(callee.func().name) : nullptr) {
    const size_t captured = kind.attr("Targuments").items().size();
    for (size_t i = 0; i + captured < function->arguments.size(); ++i)
      components.push_back({function->body.kind(function->arguments[i]).output_type(0)});
    return components;
  }
  const std::span<const Value> types = kind.attr("output_types").items();
  const std::span<const Value> shapes = kind.attr("output_shapes").items();
  for (size_t i = 0; i < std::min(types.size(), shapes.size()); ++i) {
    Dims dims = IntsOf(shapes[i]);
    const std::string_view op = module.ops().name(kind.op);
    if (absl::StrContains(op, "Batch") && !dims.empty()) dims.erase(dims.begin());
    if (absl::StrContains(op, "Unbatch")) dims.insert(dims.begin(), 2);
    std::ranges::replace(dims, -1, 2);
    components.push_back({types[i].dtype(), dims});
  }
  return components;
}

// Turns a placeholder for a dataset into slices of new inputs.
void SupplyElements(TestGraph& test, NodeId input) {
  Module& module = *test.module;
  Graph& graph = module.graph();
  if (graph.kind(input).output_type(0) != DType::kVariant || !graph.has_uses(input)) return;
  std::vector<Tensor> columns;
  std::vector<Value> types;
  std::vector<Value> shapes;
  for (auto [dtype, dims] : ElementsFor(module, (*graph.uses(input).begin()).consumer)) {
    types.push_back(Value::Of(dtype));
    shapes.push_back(ShapeValue(dims, module.arena()));
    dims.insert(dims.begin(), kSourceElements);
    columns.push_back(test.AddInput("elements", dtype, ShapeValue(dims, module.arena())));
  }
  if (columns.empty()) return;
  graph.SetKind(input, module.kinds().Make(op::kTensorSliceDataset, {{"Toutput_types", Value::List(types)},
                                                                     {"output_shapes", Value::List(shapes)}}));
  graph.SetInputs(input, columns);
  graph.ClearFlags(input, flag::kKept);
}

}  // namespace

std::vector<TestRewrite> RewritesOfTests(const compiler::Compilation& compilation,
                                         std::span<const std::string> op_lists) {
  const PassDefinition pass = InterpretedPass(compilation.program);
  std::vector<TestRewrite> rewrites;
  for (const compiler::checked::Test& test : compilation.unit->tests) {
    std::vector<std::string> fired;
    std::set<IgnoredAttr> unusual;
    const auto note = [&](std::string_view name, const Graph& graph, NodeId root) {
      fired.emplace_back(name);
      const auto& rules = compilation.unit->rules;
      const auto rule = std::ranges::find(rules, name, &compiler::checked::Rule::name);
      unusual = rule == rules.end() || root == kNoNode ? std::set<IgnoredAttr>() : UnusualAttrs(*rule, graph, root);
    };
    const auto after = [&](int num_rewrites) -> TestGraph {
      fired.clear();
      absl::StatusOr<TestGraph> graph = BuildTestGraph(*compilation.unit, test, TestSide::kBefore, op_lists);
      if (!graph.ok()) return {};
      for (const NodeId input : std::vector(graph->inputs)) SupplyElements(*graph, input);
      const RunSettings settings = {.approximate = true, .max_rewrites = num_rewrites, .on_rewrite = note};
      if (!RunPass(pass, *graph->module, settings).ok()) fired.clear();
      return *std::move(graph);
    };
    for (int done = 0; done < kMostRewritesOfATest; ++done) {
      Rewrite rewrite = {after(done), after(done + 1)};
      if (std::ssize(fired) <= done) break;
      rewrite.unusual = unusual;
      rewrites.push_back({test.name, fired.back(), std::move(rewrite)});
    }
  }
  return rewrites;
}

}  // namespace graft::verify
