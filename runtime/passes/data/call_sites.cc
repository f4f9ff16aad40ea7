#include "runtime/passes/data/call_sites.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace graft::data {
namespace {

template <typename Visit>
void ForEachCall(const Module& module, Graph& graph, const Visit& visit) {
  for (NodeId node = 0; node < graph.id_limit(); ++node) {
    if (!graph.alive(node)) continue;
    for (const std::string_view name : FunctionsNamedBy(graph.kind(node))) {
      if (Function* callee = module.FindFunction(name)) visit(Place{&graph, node}, callee);
    }
  }
}

}  // namespace

CallSites::CallSites(Module& module) : module_(module) {
  std::vector<Function*> pending;
  for (Graph* graph : module.AllGraphs()) {
    in_stage_.resize(std::max<size_t>(in_stage_.size(), graph->id() + 1));
    ForEachCall(module, *graph, [&](Place site, Function* callee) {
      sites_[callee].push_back(site);
      callees_[graph].push_back(callee);
      if (IsStage(site.kind())) pending.push_back(callee);
    });
  }
  while (!pending.empty()) {
    const Graph& body = pending.back()->body;
    pending.pop_back();
    if (in_stage_[body.id()]) continue;
    in_stage_[body.id()] = true;
    std::ranges::copy(callees_[&body], std::back_inserter(pending));
  }
}

std::span<const Place> CallSites::Of(const Function& function) const {
  const auto found = sites_.find(&function);
  return found == sites_.end() ? std::span<const Place>() : found->second;
}

std::vector<Graph*> CallSites::CalleesFirst() const {
  std::vector<Graph*> order;
  absl::flat_hash_set<const Graph*> seen;
  std::vector<std::pair<Graph*, size_t>> path;
  for (Function* start : module_.functions()) {
    if (seen.insert(&start->body).second) path.emplace_back(&start->body, 0);
    while (!path.empty()) {
      auto& [graph, next] = path.back();
      const auto callees = callees_.find(graph);
      if (callees == callees_.end() || next == callees->second.size()) {
        order.push_back(graph);
        path.pop_back();
      } else if (Graph* callee = &callees->second[next++]->body; seen.insert(callee).second) {
        path.emplace_back(callee, 0);
      }
    }
  }
  order.push_back(&module_.graph());
  return order;
}

void RemoveIfUnused(Module& module, std::vector<Function*> functions) {
  if (functions.empty()) return;
  absl::flat_hash_map<const Function*, int> uses;
  for (Graph* graph : module.AllGraphs()) {
    ForEachCall(module, *graph, [&](Place /*site*/, const Function* callee) { ++uses[callee]; });
  }
  for (const Function* function : module.functions()) {
    for (const NamedValue& attr : function->attrs) {
      if (attr.value.is(Value::Type::kFunc)) ++uses[module.FindFunction(attr.value.func().name)];
      if (attr.value.is(Value::Type::kString)) ++uses[module.FindFunction(attr.value.text())];
    }
  }
  std::vector<Function*> unused;
  while (!functions.empty()) {
    Function* function = functions.back();
    functions.pop_back();
    if (function->kept || uses[function] != 0) continue;
    uses[function] = -1;
    unused.push_back(function);
    ForEachCall(module, function->body, [&](Place /*site*/, Function* callee) {
      --uses[callee];
      functions.push_back(callee);
    });
  }
  module.RemoveFunctions(unused);
}

}  // namespace graft::data
