#include "authoring/diff/match_modules.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "authoring/diff/fingerprints.h"
#include "runtime/io/tensor_name.h"

namespace graft::diff {
namespace {

// How deep into its calls a function's fingerprint looks.
constexpr int kCallDepth = 8;

template <typename Visit>
void ForEachCallee(const Outline& outline, Visit visit) {
  for (const NodeId node : outline.order()) std::ranges::for_each(outline.kind(node).callees, visit);
}

}  // namespace

ModuleMatching::ModuleMatching(Both<const Module*> modules, const Both<std::vector<std::string_view>>& referenced)
    : modules_(modules) {
  Both<const Outline*> top_levels = {};
  for (const int side : kSides) {
    const auto add = [&](const Graph& graph) {
      if (graph.id() >= std::ssize(outlines_[side])) outlines_[side].resize(graph.id() + 1);
      outlines_[side][graph.id()] = std::make_unique<Outline>(*modules[side], graph, labels_, referenced[side]);
      return outlines_[side][graph.id()].get();
    };
    top_levels[side] = add(modules[side]->graph());
    for (const Function* function : modules[side]->functions()) add(function->body);
    Fingerprint(side);
  }
  pending_.push_back(top_levels);
  MatchPending();
  PairUncalled();
}

const Function* ModuleMatching::Partner(const Function& function) const {
  const auto found = partners_.find(&function);
  return found == partners_.end() ? nullptr : found->second;
}

void ModuleMatching::Fingerprint(int side) {
  std::vector<uint64_t>& fingerprints = fingerprints_[side];
  fingerprints.resize(outlines_[side].size());
  std::vector<std::pair<int, int>> calls;
  for (const Function* function : modules_[side]->functions()) {
    const Outline& body = OutlineOf(side, *function);
    const Fingerprints nodes = WithAncestors(body, OfLabels(body, {}));
    fingerprints[function->body.id()] = std::accumulate(nodes.begin(), nodes.end(), uint64_t{0});
    ForEachCallee(body, [&](const Function* callee) { calls.emplace_back(function->body.id(), callee->body.id()); });
  }
  for (int depth = 0; depth < kCallDepth; ++depth) {
    const std::vector<uint64_t> shallower = fingerprints;
    for (const auto& [caller, callee] : calls) fingerprints[caller] += Mix(depth, shallower[callee]);
  }
}

void ModuleMatching::Pair(const Function& before, const Function& after) {
  if (partners_.contains(&before) || partners_.contains(&after)) return;
  partners_[&before] = &after;
  partners_[&after] = &before;
  pending_.push_back({&OutlineOf(kBefore, before), &OutlineOf(kAfter, after)});
}

void ModuleMatching::MatchPending() {
  while (graphs_.size() < pending_.size()) {
    graphs_.push_back(MatchNodes(pending_[graphs_.size()], {fingerprints_[kBefore], fingerprints_[kAfter]}));
    PairCallees(graphs_.back());
  }
}

// TensorFlow numbers functions anew in each export, so where a function is called says more than its name.
void ModuleMatching::PairCallees(const Matching& matching) {
  for (const NodeId node : matching.outlines[kBefore]->order()) {
    const NodeId partner = matching.partners[kBefore][node];
    if (partner == kNoNode) continue;
    const KindLabel& before = matching.outlines[kBefore]->kind(node);
    const KindLabel& after = matching.outlines[kAfter]->kind(partner);
    if (before.op != after.op || before.callees.size() != after.callees.size()) continue;
    for (size_t i = 0; i < before.callees.size(); ++i) {
      const Function& one = *before.callees[i];
      const Function& other = *after.callees[i];
      const bool has_namesake =
          modules_[kAfter]->FindFunction(one.name) != nullptr || modules_[kBefore]->FindFunction(other.name) != nullptr;
      if (!has_namesake || one.name == other.name || FingerprintOf(kBefore, one) == FingerprintOf(kAfter, other)) {
        Pair(one, other);
      }
    }
  }
}

// Those that nothing calls go first, as their callees then follow from them.
void ModuleMatching::PairUncalled() {
  absl::flat_hash_set<const Function*> called;
  for (const int side : kSides) {
    for (const Function* function : modules_[side]->functions()) {
      ForEachCallee(OutlineOf(side, *function), [&](const Function* callee) { called.insert(callee); });
    }
  }
  for (const bool with_called : {false, true}) {
    Both<std::vector<const Function*>> functions;
    for (const int side : kSides) {
      for (const Function* function : modules_[side]->functions()) {
        if (with_called || !called.contains(function)) functions[side].push_back(function);
      }
      // The numbers in names keep their order, even where they shift.
      std::ranges::sort(functions[side], {}, [](const Function* f) { return std::pair(f->name.size(), f->name); });
    }
    PairByKey(functions, [](std::string_view name, uint64_t body) { return std::pair(name, body); });
    PairByKey(functions, [](std::string_view name, uint64_t body) { return std::pair(WithoutNumber(name), body); });
    PairByKey(functions, [](std::string_view name, uint64_t) { return name; });
    PairByKey(functions, [](std::string_view, uint64_t body) { return body; });
    PairByKey(functions, [](std::string_view name, uint64_t) { return WithoutNumber(name); });
  }
}

template <typename Key>
void ModuleMatching::PairByKey(const Both<std::vector<const Function*>>& functions, Key key_of) {
  absl::flat_hash_map<decltype(key_of("", 0)), std::vector<const Function*>> waiting;
  for (auto after = functions[kAfter].rbegin(); after != functions[kAfter].rend(); ++after) {
    if (Partner(**after) == nullptr) waiting[key_of((*after)->name, FingerprintOf(kAfter, **after))].push_back(*after);
  }
  for (const Function* before : functions[kBefore]) {
    if (Partner(*before) != nullptr) continue;
    std::vector<const Function*>& others = waiting[key_of(before->name, FingerprintOf(kBefore, *before))];
    while (!others.empty() && Partner(*others.back()) != nullptr) others.pop_back();
    if (others.empty()) continue;
    Pair(*before, *others.back());
    MatchPending();
  }
}

}  // namespace graft::diff
