#include "runtime/engine/pass_manager.h"

#include <algorithm>
#include <chrono>

#include "fmt/format.h"
#include "fmt/ranges.h"

namespace graft {
namespace {

absl::Status NeverSettles(PassContext& context) {
  // A rule that last fired in the first half of the run is not part of the loop.
  std::vector<RuleCount> recent = context.rules();
  std::erase_if(recent, [&](const RuleCount& rule) { return 2 * rule.last_fired <= context.num_rewrites(); });
  std::ranges::stable_sort(recent, std::greater<>(), &RuleCount::last_fired);
  constexpr size_t kMaxNamed = 10;
  recent.resize(std::min(recent.size(), kMaxNamed));
  std::vector<std::string> names;
  names.reserve(recent.size());
  for (const RuleCount& rule : recent) names.push_back(fmt::format("{} ({} times)", rule.name, rule.count));
  return absl::FailedPreconditionError(
      fmt::format("the rules do not settle: they undo one another, grow the graph for ever, or do far more work than "
                  "its size allows. These fired last: {}",
                  fmt::join(names, ", ")));
}

absl::Status RunStage(const Stage& stage, PassContext& context, std::span<RunStatistics::PassTime> times) {
  // A pass leaves nothing for itself to do, so the stage is done once each of the others has found nothing either.
  size_t settled = 0;
  for (size_t turn = 0; settled < stage.size() && !context.stopped(); ++turn, ++settled) {
    const size_t index = turn % stage.size();
    if (index == 0 && !context.MayRepeat(static_cast<int>(turn / stage.size()), /*may_cycle=*/true)) break;
    Pass& pass = *stage[index].pass;
    if (turn >= stage.size() && pass.runs_once()) continue;

    if (context.settings().before_pass) context.settings().before_pass(stage[index].name, context.module());
    const auto start = std::chrono::steady_clock::now();
    const int64_t rewrites_before = context.num_rewrites();
    if (absl::Status status = pass.Run(context); !status.ok()) return status;
    if (context.num_rewrites() != rewrites_before) {
      settled = 0;
      context.ResetAnalyses();
    }
    times[index].rewrites += context.num_rewrites() - rewrites_before;
    times[index].milliseconds +=
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  return context.out_of_budget() ? NeverSettles(context) : absl::OkStatus();
}

}  // namespace

absl::StatusOr<RunStatistics> RunPasses(Module& module, const std::vector<Stage>& stages, const RunSettings& settings) {
  PassContext context(module, settings);
  RunStatistics statistics;
  for (const Stage& stage : stages) {
    for (const NamedPass& pass : stage) statistics.passes.push_back({.name = pass.name});
    absl::Status status = RunStage(stage, context, std::span(statistics.passes).last(stage.size()));
    if (!status.ok()) return status;
  }
  statistics.rules = std::move(context.rules());
  statistics.notes = context.notes();
  return statistics;
}

}  // namespace graft
