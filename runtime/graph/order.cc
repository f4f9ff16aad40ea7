#include "runtime/graph/order.h"

#include <cstdint>

namespace graft {
namespace {

std::vector<NodeId> LiveNodes(const Graph& graph) {
  std::vector<NodeId> nodes(graph.id_limit());
  size_t count = 0;
  for (NodeId node = 0; node < std::ssize(nodes); ++node) {
    nodes[count] = node;
    count += graph.alive(node) ? 1 : 0;
  }
  nodes.resize(count);
  return nodes;
}

}  // namespace

std::vector<NodeId> TopologicalOrder(const Graph& graph, NodeId* on_cycle) {
  if (graph.ids_in_order()) return LiveNodes(graph);

  enum State : uint8_t { kNew, kOpen, kPlaced };
  struct Visit {
    NodeId node;
    size_t next_input;
  };
  std::vector<State> states(graph.id_limit(), kNew);
  std::vector<NodeId> order;
  order.reserve(graph.id_limit());
  std::vector<Visit> waiting;

  for (NodeId start = 0; start < graph.id_limit(); ++start) {
    if (states[start] != kNew || !graph.alive(start)) continue;
    // Most nodes are in order already.
    bool is_ready = true;
    for (const Tensor input : graph.all_inputs(start)) is_ready &= states[input.node] == kPlaced;
    if (is_ready) {
      states[start] = kPlaced;
      order.push_back(start);
      continue;
    }
    Visit visit{start, 0};
    while (true) {
      const std::span<const Tensor> inputs = graph.all_inputs(visit.node);
      if (visit.next_input == inputs.size()) {
        states[visit.node] = kPlaced;
        order.push_back(visit.node);
        if (waiting.empty()) break;
        visit = waiting.back();
        waiting.pop_back();
        continue;
      }
      const NodeId producer = inputs[visit.next_input++].node;
      if (states[producer] == kPlaced || graph.kind(producer).Is(fact::kNextIteration)) continue;
      states[visit.node] = kOpen;
      if (states[producer] == kNew) {
        waiting.push_back(visit);
        visit = {producer, 0};
      } else if (on_cycle != nullptr) {
        *on_cycle = producer;
      }
    }
  }
  return order;
}

}  // namespace graft
