#include "runtime/engine/pass_context.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "runtime/analysis/effects.h"
#include "runtime/analysis/shapes/shapes.h"

namespace graft {
namespace {

// The floor leaves room for rules that are quadratic on a small graph, as sorting by swaps is.
constexpr int64_t kMinimumWork = 500'000;
constexpr int64_t kWorkPerNodeOrEdge = 16;
constexpr size_t kInputBytesPerWork = 64;
// For rules that make ever larger attrs and constants.
constexpr size_t kMinimumMemory = size_t{1} << 30;
constexpr size_t kMemoryPerInputByte = 16;
// Real models settle in the early rounds of each loop. All loops share the late ones, of which a small graph gets more.
constexpr int kEarlyRounds = 4;
constexpr int64_t kMinimumLateRounds = 16;
constexpr int64_t kLateRoundWork = 1'000'000;
constexpr int64_t kWorkPerRound = 1'000;
// Rounds that do not shrink the graph get this many times as long, since they end in an error.
constexpr int64_t kPatience = 8;

int64_t NodesAndEdges(const Graph& graph) { return graph.num_nodes() + graph.num_edges(); }

int64_t NodesAndEdges(Module& module) {
  int64_t size = 0;
  for (const Graph* graph : module.AllGraphs()) size += NodesAndEdges(*graph);
  return size;
}

}  // namespace

struct PassContext::Index {
  absl::flat_hash_map<std::string, RuleId> rules;
  absl::flat_hash_map<std::string, bool> notes;
  absl::flat_hash_map<int, int64_t> smallest_sizes;  // By graph.
};

PassContext::PassContext(Module& module, const RunSettings& settings)
    : module_(module),
      settings_(settings),
      index_(std::make_unique<Index>()),
      work_left_(kMinimumWork + static_cast<int64_t>(module.source.size() / kInputBytesPerWork)),
      memory_limit_(kMinimumMemory + kMemoryPerInputByte * (module.source.size() + module.arena().bytes_used())) {
  const int64_t size = NodesAndEdges(module);
  work_left_ += kWorkPerNodeOrEdge * size;
  late_round_limit_ = kMinimumLateRounds + (kLateRoundWork / (kWorkPerRound + size));
  ResetAnalyses();
}

PassContext::~PassContext() = default;

void PassContext::ResetAnalyses() {
  effects_ = std::make_unique<Effects>(module_);
  shapes_ = std::make_unique<Shapes>(module_);
}

PassContext::RuleId PassContext::Rule(std::string_view name) {
  const auto [entry, is_new] = index_->rules.try_emplace(name, static_cast<RuleId>(rules_.size()));
  if (is_new) {
    const std::vector<std::string>& disabled = settings_.disabled_rules;
    rules_.push_back({.name = std::string(name), .disabled = std::ranges::find(disabled, name) != disabled.end()});
  }
  return entry->second;
}

bool PassContext::Admit(RuleId rule, const Graph& graph, NodeId node, int64_t work) {
  RuleCount& record = rules_[rule];
  if (record.disabled || stopped()) return false;
  work_left_ -= work;
  if (work_left_ < 0 || module_.arena().bytes_used() > memory_limit_) {
    out_of_budget_ = true;
    return false;
  }
  if (settings_.on_rewrite) settings_.on_rewrite(record.name, graph, node);
  ++record.count;
  record.last_fired = ++num_rewrites_;
  return true;
}

void PassContext::RefundIfSmallest(const Graph& graph, int64_t work) {
  int64_t& smallest = index_->smallest_sizes.try_emplace(graph.id(), INT64_MAX).first->second;
  if (NodesAndEdges(graph) >= smallest) return;
  smallest = NodesAndEdges(graph);
  work_left_ += work;
}

bool PassContext::MayRepeat(int round, bool may_cycle) {
  if (round <= kEarlyRounds || stopped()) return !stopped();
  if (++late_rounds_ == late_round_limit_ / 2) {
    size_halfway_ = NodesAndEdges(module_);
    // So that an error names only the rules that fire from here on.
    for (RuleCount& rule : rules_) rule.last_fired = 0;
  }
  if (late_rounds_ < late_round_limit_) return true;
  if (!may_cycle || NodesAndEdges(module_) < size_halfway_) {
    Note("stopped early, as each round of the passes found only a little more; another run will go on from here");
    return false;
  }
  out_of_budget_ = round > kPatience * late_round_limit_;
  return !out_of_budget_;
}

void PassContext::Decline(RuleId rule, const Graph& graph, NodeId node, std::string reason, int progress) {
  if (!explaining()) return;
  settings_.on_miss(
      {.rule = rules_[rule].name, .graph = &graph, .node = node, .reason = std::move(reason), .progress = progress});
}

void PassContext::Note(std::string note) {
  if (index_->notes.try_emplace(note).second) notes_.push_back(std::move(note));
}

}  // namespace graft
