#include "authoring/explain/places.h"

#include "fmt/format.h"
#include "runtime/io/tensor_name.h"
#include "schema/spelling/node_names.h"
#include "schema/spelling/spelling.h"

namespace graft::explain {

NodeId NodeQuery::FindIn(const Module& module, const Graph& graph) const {
  if (name.empty()) return kNoNode;
  if (!function.empty()) {
    const Function* wanted = module.FindFunction(function);
    if (wanted == nullptr || &wanted->body != &graph) return kNoNode;
  }
  if (const NodeId node = graph.Find(name); node != kNoNode) return node;
  // A function body spells a tensor as "mul:z:0".
  const std::string_view node = ParseTensorName(name).node;
  return graph.Find(&graph == &module.graph() ? node : node.substr(0, node.find(':')));
}

std::vector<Place> NodeQuery::FindIn(std::span<Module* const> modules) const {
  std::vector<Place> places;
  for (Module* module : modules) {
    for (const Graph* graph : module->AllGraphs()) {
      if (const NodeId node = FindIn(*module, *graph); node != kNoNode) places.push_back({module, graph, node});
    }
  }
  return places;
}

absl::Status NodeQuery::NotFoundIn(std::span<Module* const> modules) const {
  std::vector<std::string_view> functions;
  std::vector<std::string_view> nodes;
  const auto add_nodes = [&](const Graph& graph) {
    for (NodeId node = 0; node < graph.id_limit(); ++node) {
      if (!graph.Has(node, flag::kResult)) nodes.push_back(graph.name(node));
    }
  };
  bool has_function = function.empty();
  for (const Module* module : modules) {
    if (function.empty()) add_nodes(module->graph());
    for (const Function* each : module->functions()) {
      functions.push_back(each->name);
      has_function |= each->name == function;
      if (function.empty() || each->name == function) add_nodes(each->body);
    }
  }
  if (!has_function) {
    return absl::NotFoundError(
        fmt::format("the model has no function '{}'{}", function, DidYouMean(function, functions)));
  }
  const std::string_view nearest = NearestNodeName(ParseTensorName(name).node, nodes);
  return absl::NotFoundError(fmt::format("{} has no node '{}'{}", function.empty() ? "the model" : "that function",
                                         name, nearest.empty() ? "" : fmt::format("; did you mean '{}'?", nearest)));
}

std::string Describe(const Module& module, const Graph& graph, NodeId node) {
  return fmt::format("'{}' ({})", graph.PeekName(node),
                     graph.Has(node, flag::kArgument) ? "an argument" : module.ops().name(graph.op(node)));
}

std::string DescribeScope(const Module& module, const Graph& graph) {
  const Function* function = module.FunctionOf(graph);
  return function == nullptr ? "" : fmt::format(" in function '{}'", function->name);
}

}  // namespace graft::explain
