// The `layout` pass: reads its options, plans and converts each graph, and reports.
#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "fmt/format.h"
#include "fmt/ranges.h"
#include "gpu_layout/convert.h"
#include "gpu_layout/plan.h"
#include "runtime/analysis/constants.h"
#include "runtime/engine/pass_registry.h"
#include "schema/op_ids.h"

namespace graft::layout {
namespace {

// The pass that transposes.rules makes.
constexpr std::string_view kTransposeRules = "transposes";
constexpr std::string_view kDefaultGpu = "sm90";

constexpr std::string_view RuleName(Layout to) { return to == Layout::kNchw ? "ConvertToNchw" : "ConvertToNhwc"; }

std::string Count(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

struct Transposes {
  int64_t count = 0;
  bool any_to_simplify = false;
};

Transposes FindTransposes(Module& module) {
  Transposes found;
  for (const Graph* graph : module.AllGraphs()) {
    for (NodeId node = 0; node < graph->id_limit(); ++node) {
      if (graph->op(node) != op::kTranspose || !graph->alive(node) || !graph->well_formed(node)) continue;
      ++found.count;
      const Tensor source = graph->input(node, 0);
      found.any_to_simplify |= graph->op(source.node) == op::kTranspose || FindConstant(*graph, source) != nullptr;
    }
  }
  return found;
}

struct Tally {
  int64_t regions = 0;
  int64_t ops = 0;
  int64_t convolutions = 0;
  double gain = 0;
};

// Takes out of the plan the regions that the settings do not allow.
void AdmitRegions(PassContext& context, Plan& plan, Tally& tally) {
  const PassContext::RuleId rule = context.Rule(RuleName(plan.classifier().to()));
  const std::span<const Role> roles = plan.candidates().roles();
  for (const std::vector<int>& region : plan.Regions()) {
    if (!context.Admit(rule, plan.classifier().graph(), roles[region.front()].node, std::ssize(region))) {
      for (const int role : region) plan.Abandon(role);
      continue;
    }
    ++tally.regions;
    tally.ops += std::ssize(region);
    tally.convolutions +=
        std::ranges::count_if(region, [&](int role) { return roles[role].op->form <= Form::kDepthwise; });
  }
  tally.gain += plan.Gain();
}

void ExplainWhatStays(PassContext& context, const Plan& plan, const Goal& goal) {
  const Classifier& classifier = plan.classifier();
  const PassContext::RuleId rule = context.Rule(RuleName(classifier.to()));
  for (const auto& [node, reason] : plan.candidates().refusals()) {
    context.Decline(rule, classifier.graph(), node, std::string(reason));
  }
  for (int index = 0; index < std::ssize(plan.candidates().roles()); ++index) {
    const Role& role = plan.candidates().roles()[index];
    if (role.rank == 0 || plan.Turns(index)) continue;
    context.Decline(rule, classifier.graph(), role.node,
                    goal.turn_all && role.op->form == Form::kConvolution
                        ? "in NHWC it is one matrix product, which no_gemm keeps"
                        : fmt::format("turning it would gain nothing on {}", goal.gpu->name));
  }
}

void NoteRefusals(PassContext& context, const std::deque<Plan>& plans, Layout to) {
  std::map<std::string_view, std::vector<std::string_view>> names_by_reason;
  for (const Plan& plan : plans) {
    for (const auto& [node, reason] : plan.candidates().refusals()) {
      names_by_reason[reason].push_back(plan.classifier().graph().name(node));
    }
  }
  for (const auto& [reason, names] : names_by_reason) {
    context.Note(fmt::format("layout left {} in {}, such as {:?}: {}", Count(std::ssize(names), "op"),
                             NameOf(Opposite(to)), names.front(), reason));
  }
}

class LayoutPass : public Pass {
 public:
  // Without a target, the cost model decides.
  LayoutPass(std::optional<Layout> target, const Goal& goal, std::unique_ptr<Pass> transposes)
      : target_(target), goal_(goal), transposes_(std::move(transposes)) {}

  absl::Status Run(PassContext& context) override {
    const int64_t rewrites_before = context.num_rewrites();
    for (const Layout to : {Layout::kNhwc, Layout::kNchw}) {
      if (target_.value_or(to) != to) continue;
      if (absl::Status status = TurnInto(context, to); !status.ok()) return status;
    }
    if (!target_ && context.num_rewrites() == rewrites_before) {
      context.Note(fmt::format("layout changed nothing: there is no estimated gain on {}", goal_.gpu->name));
    }
    return absl::OkStatus();
  }

  bool runs_once() const override { return true; }

 private:
  absl::Status TurnInto(PassContext& context, Layout to) {
    Module& module = context.module();
    // Every device runs NHWC.
    const std::optional<Placement> placement =
        target_ == Layout::kNhwc ? std::nullopt : std::optional(Placement(module));
    const GradientNames saved_gradients = SavedGradients(module);
    const Scope scope = {context, to, placement ? &*placement : nullptr, saved_gradients};

    const std::vector<Graph*> graphs = module.AllGraphs();
    std::deque<Plan> plans;
    std::vector<bool> changes;
    Tally tally;
    for (const Graph* graph : graphs) {
      Plan& plan = plans.emplace_back(scope, *graph, goal_);
      if (context.explaining()) ExplainWhatStays(context, plan, goal_);
      const int64_t regions_before = tally.regions;
      AdmitRegions(context, plan, tally);
      changes.push_back(tally.regions != regions_before);
    }
    if (target_) NoteRefusals(context, plans, to);
    if (tally.regions == 0) return absl::OkStatus();

    const int64_t transposes_before = FindTransposes(module).count;
    for (size_t i = 0; i < graphs.size(); ++i) {
      if (changes[i]) Convert(context, *graphs[i], plans[i]);
    }
    context.ResetAnalyses();
    Transposes transposes = FindTransposes(module);
    if (transposes.any_to_simplify) {
      if (absl::Status status = transposes_->Run(context); !status.ok()) return status;
      context.ResetAnalyses();
      transposes = FindTransposes(module);
    }

    const int64_t added = transposes.count - transposes_before;
    context.Note(fmt::format("layout converted {} ({}) in {} to {}, and {} {}; estimated gain on {}: {:.1f} us a run",
                             Count(tally.ops, "op"), Count(tally.convolutions, "convolution"),
                             Count(tally.regions, "region"), NameOf(to), added < 0 ? "removed" : "added",
                             Count(std::abs(added), "transpose"), goal_.gpu->name, tally.gain));
    return absl::OkStatus();
  }

  std::optional<Layout> target_;
  Goal goal_;
  std::unique_ptr<Pass> transposes_;
};

absl::Status BadValue(std::string_view option, std::string_view value, std::string_view allowed) {
  return absl::InvalidArgumentError(fmt::format("{} must be one of {}, not '{}'", option, allowed, value));
}

std::string GpuNames() {
  std::vector<std::string_view> names;
  for (const Gpu& gpu : AllGpus()) names.push_back(gpu.name);
  return fmt::format("{}", fmt::join(names, ", "));
}

absl::StatusOr<std::unique_ptr<Pass>> Create(const PassOptions& options) {
  const auto option = [&](std::string_view name, std::string_view otherwise) {
    const auto given = options.find(name);
    return given == options.end() ? otherwise : given->second;
  };
  const std::string_view target_name = option("target", "");
  std::optional<Layout> target;
  if (target_name == "nchw" || target_name == "nhwc") {
    target = target_name == "nchw" ? Layout::kNchw : Layout::kNhwc;
  } else if (!options.contains("target")) {
    return absl::InvalidArgumentError("it needs target=nchw, target=nhwc or target=auto");
  } else if (target_name != "auto") {
    return BadValue("target", target_name, "nchw, nhwc, auto");
  }

  Goal goal = {.gpu = FindGpu(option("gpu", kDefaultGpu)), .turn_all = target.has_value()};
  if (goal.gpu == nullptr) return BadValue("gpu", option("gpu", ""), GpuNames());
  const std::string_view no_gemm = option("no_gemm", target ? "true" : "auto");
  if (no_gemm == "true" || no_gemm == "false") {
    goal.products = no_gemm == "true" ? Products::kTurn : Products::kStay;
  } else if (no_gemm != "auto") {
    return BadValue("no_gemm", no_gemm, "auto, true, false");
  }

  absl::StatusOr<std::unique_ptr<Pass>> transposes = FindRegisteredPass(kTransposeRules)->create({});
  if (!transposes.ok()) return transposes.status();
  return std::make_unique<LayoutPass>(target, goal, *std::move(transposes));
}

const PassRegistration kRegistration("layout", [] {
  return PassDefinition{
      .name = "layout",
      .description = "Converts convolutional graphs between NHWC and NCHW, with as few transposes as can be.",
      .options =
          {{"target", "nchw for GPUs, nhwc for CPUs, or auto to convert only where the cost model sees a gain."},
           {"gpu", fmt::format("The GPU of the cost model: {}. The default is {}.", GpuNames(), kDefaultGpu)},
           {"no_gemm",
            "Whether convolutions that are one matrix product in NHWC are converted too: true, false, or auto for the "
            "cheaper plan. The default is true, and auto under target=auto."}},
      .rules = {std::string(RuleName(Layout::kNchw)), std::string(RuleName(Layout::kNhwc))},
      .create = Create,
  };
});

}  // namespace
}  // namespace graft::layout
