#include "authoring/diff/fingerprints.h"

#include <ranges>

namespace graft::diff {
namespace {

// Such an edge can lead against the order of the nodes, to one that has only its seed so far.
bool MayCloseCycle(const Outline& outline, NodeId producer, int32_t port) {
  return port == kColocationPort || outline.graph().kind(producer).Is(fact::kNextIteration);
}

// Sums, so that the order of links and uses does not count.
uint64_t SumEdges(const Outline& outline, NodeId node, const Fingerprints& known, const Fingerprints& seeds) {
  uint64_t sum = 0;
  int index = 0;
  for (const Tensor edge : outline.edges(node)) {
    const Fingerprints& source = MayCloseCycle(outline, edge.node, edge.port) ? seeds : known;
    sum += MixEdge(source[edge.node], edge.port < 0 ? -1 : index++, edge.port);
  }
  return sum;
}

uint64_t SumUses(const Outline& outline, NodeId node, const Fingerprints& known, const Fingerprints& seeds) {
  uint64_t sum = 0;
  for (const Use use : outline.uses(node)) {
    const Fingerprints& source = MayCloseCycle(outline, node, use.port) ? seeds : known;
    sum += MixEdge(source[use.consumer], use.index, use.port);
  }
  return sum;
}

}  // namespace

Fingerprints OfLabels(const Outline& outline, std::span<const uint64_t> functions) {
  Fingerprints result(outline.id_limit());
  for (const NodeId node : outline.order()) {
    result[node] = outline.label(node);
    if (functions.empty()) continue;
    for (const Function* callee : outline.kind(node).callees) {
      result[node] = Mix(result[node], functions[callee->body.id()]);
    }
  }
  return result;
}

Fingerprints OfOps(const Outline& outline) {
  Fingerprints result(outline.id_limit());
  for (const NodeId node : outline.order()) {
    // Two constants have nothing in common but their value.
    result[node] = outline.inputs(node).empty() ? Mix(0, outline.label(node)) : outline.kind(node).op;
  }
  return result;
}

Fingerprints WithAncestors(const Outline& outline, const Fingerprints& seeds) {
  Fingerprints result(seeds.size());
  for (const NodeId node : outline.order()) result[node] = Mix(seeds[node], SumEdges(outline, node, result, seeds));
  return result;
}

Fingerprints WithDescendants(const Outline& outline, const Fingerprints& seeds) {
  Fingerprints result(seeds.size());
  for (const NodeId node : std::views::reverse(outline.order())) {
    result[node] = Mix(seeds[node], SumUses(outline, node, result, seeds));
  }
  return result;
}

Fingerprints WithNeighbours(const Outline& outline, const Fingerprints& seeds) {
  Fingerprints result(seeds.size());
  for (const NodeId node : outline.order()) {
    result[node] = Mix(Mix(seeds[node], SumEdges(outline, node, seeds, seeds)), SumUses(outline, node, seeds, seeds));
  }
  return result;
}

}  // namespace graft::diff
