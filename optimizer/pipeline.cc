#include "optimizer/pipeline.h"

#include <algorithm>
#include <array>
#include <memory>
#include <ranges>
#include <span>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "fmt/format.h"
#include "fmt/ranges.h"
#include "schema/spelling/spelling.h"

namespace graft {
namespace {

constexpr std::string_view kDefault = "default";
constexpr std::string_view kNone = "none";

// `cleanup` is a rule file that takes turns with `control_flow`, which does what rules may not.
class Cleanup final : public Pass {
 public:
  Cleanup(std::unique_ptr<Pass> rules, std::unique_ptr<Pass> control_flow)
      : passes_{std::move(rules), std::move(control_flow)} {}

  absl::Status Run(PassContext& context) override {
    for (int turn = 0; turn % 2 == 1 || context.MayRepeat(turn / 2); ++turn) {
      const int64_t rewrites_before = context.num_rewrites();
      if (absl::Status status = passes_[turn % 2]->Run(context); !status.ok()) return status;
      if (context.num_rewrites() != rewrites_before) {
        context.ResetAnalyses();
      } else if (turn > 0) {
        break;
      }
    }
    return absl::OkStatus();
  }

 private:
  std::array<std::unique_ptr<Pass>, 2> passes_;
};

absl::StatusOr<std::unique_ptr<Pass>> Create(const PassDefinition& definition, const PassOptions& options) {
  absl::StatusOr<std::unique_ptr<Pass>> pass = definition.create(options);
  if (!pass.ok() || definition.name != "cleanup") return pass;
  absl::StatusOr<std::unique_ptr<Pass>> control_flow = FindRegisteredPass("control_flow")->create({});
  if (!control_flow.ok()) return control_flow;
  return std::make_unique<Cleanup>(*std::move(pass), *std::move(control_flow));
}

absl::Status UnknownPass(std::string_view name, const PassSet& passes) {
  if (name == kDefault || name == kNone) return absl::InvalidArgumentError(fmt::format("'{}' takes no options", name));
  std::vector<std::string_view> names = passes.Names();
  names.insert(names.end(), {kDefault, kNone});
  std::string advice = DidYouMean(name, names);
  if (advice.empty()) advice = fmt::format("; the passes are {}", fmt::join(names, ", "));
  return absl::InvalidArgumentError(fmt::format("unknown pass '{}'{}", name, advice));
}

absl::StatusOr<PassOptions> ParseOptions(const PassDefinition& pass, std::span<const std::string_view> settings) {
  std::vector<std::string_view> known;
  for (const PassDefinition::Option& option : pass.options) known.emplace_back(option.name);
  PassOptions options;
  for (const std::string_view setting : settings) {
    const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(setting, absl::MaxSplits('=', 1));
    const auto& [key, value] = parts;
    std::string fault;
    if (known.empty()) {
      fault = "takes no options";
    } else if (!absl::c_linear_search(known, key)) {
      std::string advice = DidYouMean(key, known);
      if (advice.empty()) advice = fmt::format("; its options are {}", fmt::join(known, ", "));
      fault = fmt::format("has no option '{}'{}", key, advice);
    } else if (value.empty()) {
      fault = fmt::format("needs a value for '{0}', as in {0}=VALUE", key);
    } else if (!options.emplace(key, value).second) {
      fault = fmt::format("is given '{}' twice", key);
    }
    if (!fault.empty()) return absl::InvalidArgumentError(fmt::format("pass '{}' {}", pass.name, fault));
  }
  return options;
}

}  // namespace

absl::StatusOr<Pipeline> Pipeline::Parse(std::string_view list, const PassSet& passes) {
  Pipeline pipeline(passes);
  for (std::string_view item : absl::StrSplit(list, ',')) {
    item = absl::StripAsciiWhitespace(item);
    if (item == kNone) continue;
    std::vector<Step>& stage = pipeline.stages_.emplace_back();
    if (item == kDefault) {
      for (const std::string_view name : passes.DefaultNames()) {
        const PassDefinition* pass = passes.Find(name);
        if (pass == nullptr) return UnknownPass(name, passes);
        stage.push_back({pass, {}});
      }
      continue;
    }
    absl::StatusOr<Step> step = pipeline.ParseStep(item);
    if (!step.ok()) return step.status();
    stage.push_back(*std::move(step));
  }
  return pipeline;
}

absl::StatusOr<Pipeline::Step> Pipeline::ParseStep(std::string_view item) const {
  const std::vector<std::string_view> parts = absl::StrSplit(item, ':');
  const PassDefinition* pass = passes_->Find(parts.front());
  if (pass == nullptr) return UnknownPass(parts.front(), *passes_);
  absl::StatusOr<PassOptions> options = ParseOptions(*pass, std::span(parts).subspan(1));
  if (!options.ok()) return options.status();
  // Only the pass knows a good value from a bad one, and the user should hear before a large model is read.
  if (!pass->options.empty()) {
    const absl::Status status = pass->create(*options).status();
    if (!status.ok()) return absl::InvalidArgumentError(fmt::format("pass '{}': {}", pass->name, status.message()));
  }
  return Step{pass, *std::move(options)};
}

Pipeline Pipeline::PruningFirst() const {
  Pipeline pipeline = *this;
  const PassDefinition* prune = FindRegisteredPass("prune");
  if (stages_.empty() || stages_.front().front().pass != prune) {
    pipeline.stages_.insert(pipeline.stages_.begin(), {Step{prune, {}}});
  }
  return pipeline;
}

absl::StatusOr<std::vector<Stage>> Pipeline::Instantiate() const {
  std::vector<Stage> stages;
  for (const std::vector<Step>& steps : stages_) {
    Stage& stage = stages.emplace_back();
    for (const Step& step : steps) {
      absl::StatusOr<std::unique_ptr<Pass>> pass = Create(*step.pass, step.options);
      if (!pass.ok()) return pass.status();
      stage.push_back({step.pass->name, *std::move(pass)});
    }
  }
  return stages;
}

bool Pipeline::Runs(std::string_view pass) const {
  return std::ranges::any_of(stages_ | std::views::join, [&](const Step& step) { return step.pass->name == pass; });
}

std::vector<std::string> Pipeline::OpLists() const {
  std::vector<std::string> lists = passes_->op_lists;
  for (const Step& step : stages_ | std::views::join) {
    lists.insert(lists.end(), step.pass->op_lists.begin(), step.pass->op_lists.end());
  }
  return lists;
}

}  // namespace graft
