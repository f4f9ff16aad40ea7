#include "runtime/passes/data/outside.h"

#include "runtime/analysis/constants.h"
#include "schema/op_ids.h"

namespace graft::data {
namespace {

bool GivesVariant(const Kind& kind) {
  for (int port = 0; port < kind.num_outputs; ++port) {
    if (kind.output_type(port) == DType::kVariant) return true;
  }
  return false;
}

// It may put a dataset into a variable, a queue or the like, or take one out.
bool MayStore(const Kind& kind) {
  return kind.Is(fact::kEffects | fact::kOpaque) && !kind.Is(fact::kCallsFunction) && !IsStage(kind) &&
         !StageIs(kind.op, stage::kIterates | stage::kConsumes);
}

// The `ports` of the functions that the outside can call, and in a partial module the nodes for which `crosses`.
std::vector<Place> FindCrossings(Module& module, std::vector<NodeId> Function::* ports, bool (*crosses)(Place)) {
  std::vector<Place> found;
  for (Function* function : module.functions()) {
    if (!function->kept) continue;
    for (const NodeId port : function->*ports) {
      const Value type = function->body.kind(port).attr("T");
      if (!type.is(Value::Type::kDType) || type.dtype() == DType::kVariant) found.push_back({&function->body, port});
    }
  }
  if (!module.is_partial) return found;
  for (Graph* graph : module.AllGraphs()) {
    for (NodeId node = 0; node < graph->id_limit(); ++node) {
      if (!graph->Has(node, flag::kErased | flag::kArgument | flag::kResult) && crosses({graph, node}))
        found.push_back({graph, node});
    }
  }
  return found;
}

}  // namespace

std::vector<Place> FindEntrances(Module& module) {
  return FindCrossings(module, &Function::arguments, [](Place place) {
    const Kind& kind = place.kind();
    if (kind.Is(fact::kOpaque) || kind.op == op::kDatasetFromGraph) return true;
    return GivesVariant(kind) && (kind.op == op::k_Arg || kind.Is(fact::kFeedable) || MayStore(kind));
  });
}

std::vector<Place> FindExits(Module& module) {
  return FindCrossings(module, &Function::results, [](Place place) {
    const Kind& kind = place.kind();
    return kind.op == op::k_Retval || kind.op == op::kDatasetToGraph || kind.op == op::kDatasetToGraphV2 ||
           MayStore(kind) || (place.graph->Has(place.node, flag::kKept) && GivesVariant(kind));
  });
}

Failures::Failures(const Module& module)
    : module_(module), matter_at_top_(module.is_partial), matter_in_functions_(matter_at_top_) {
  for (size_t id = 0; id < module.kinds().size(); ++id)
    matter_in_functions_ |= StageIs(module.kinds()[id].op, stage::kIgnoresErrors);
}

bool Failures::MaySkip(const Graph& graph, Tensor tensor) const {
  if (!(&graph == &module_.graph() ? matter_at_top_ : matter_in_functions_)) return true;
  const bool is_given = graph.op(tensor.node) == op::k_Arg || graph.kind(tensor.node).Is(fact::kFeedable);
  return (is_given && graph.num_inputs(tensor.node) == 0) || FindConstNode(graph, tensor) != kNoNode;
}

}  // namespace graft::data
