// `graft optimize`: reads a model, runs passes on it, and writes it.
#include "optimizer/optimize.h"

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <system_error>

#include "cli/command.h"
#include "cli/pass_flags.h"
#include "cli/terminal.h"
#include "fmt/format.h"
#include "runtime/io/output_file.h"

namespace graft::cli {
namespace {

void PrintRewrite(int64_t number, const TracedRewrite& rewrite) {
  std::string line = fmt::format("rewrite {}: {}", number, rewrite.rule);
  if (!rewrite.node.empty()) line += fmt::format(" at {} ({})", rewrite.node, rewrite.op);
  if (!rewrite.function.empty()) line += fmt::format(" in function {}", rewrite.function);
  fmt::print(stderr, "{}\n", Printable(line));
}

// The report is written last, so what would stop it or be lost to it must be found first.
absl::Status CheckReportPath(const Arguments& arguments) {
  if (!arguments.Has("--report")) return absl::OkStatus();
  namespace fs = std::filesystem;
  std::error_code ignored;
  const auto resolve = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  const std::string name = arguments.Get("--report");
  if (fs::is_other(name, ignored)) return absl::OkStatus();  // A pipe or a device, such as /dev/stdout.
  const fs::path report = resolve(name);
  for (const std::string_view other : {"IN", "--output", "--rules", "--ops"}) {
    for (const std::string& path : arguments.All(other)) {
      const fs::path used = resolve(path);
      if (report == used) return UsageError(fmt::format("--report would overwrite {}", path));
      const fs::path within = report.lexically_relative(used);
      if (!within.empty() && *within.begin() != "..") {
        return UsageError(fmt::format("--report must be outside the model's folder {}", path));
      }
    }
  }
  if (fs::is_directory(report, ignored)) return absl::InvalidArgumentError(name + ": is a folder");
  if (!fs::is_directory(report.parent_path(), ignored)) return absl::NotFoundError(name + ": no such folder");
  return absl::OkStatus();
}

absl::Status Run(const Arguments& arguments) {
  if (absl::Status status = CheckReportPath(arguments); !status.ok()) return status;
  const absl::StatusOr<PassSet> passes = LoadPasses(arguments);
  if (!passes.ok()) return passes.status();
  const absl::StatusOr<Pipeline> pipeline = Pipeline::Parse(arguments.Get("--passes", "default"), *passes);
  if (!pipeline.ok()) return UsageError(fmt::format("--passes: {}", pipeline.status().message()));

  OptimizeOptions options = {.fetch = arguments.All("--fetch"), .feed = arguments.All("--feed")};
  options.settings.approximate = arguments.Has("--approximate");
  options.settings.disabled_rules = arguments.All("--disable");
  options.settings.max_rewrites = arguments.Count("--max-rewrites", INT64_MAX);
  for (const std::string& rule : options.settings.disabled_rules) {
    const absl::Status known = passes->CheckRuleName(rule);
    if (!known.ok()) return UsageError(fmt::format("--disable: {}", known.message()));
  }
  int64_t traced = 0;
  if (arguments.Has("--trace")) options.trace = [&](const TracedRewrite& rewrite) { PrintRewrite(++traced, rewrite); };

  const std::string output = arguments.Get("--output");
  const absl::StatusOr<Report> report = OptimizeFile(arguments.Get("IN"), output, *pipeline, options);
  if (!report.ok()) return report.status();
  fmt::print(stderr, "{}: {}", Styled(stderr, Style::kBold, Printable(output)), PrintableLines(report->Summary()));
  return arguments.Has("--report") ? WriteFile(arguments.Get("--report"), report->Json()) : absl::OkStatus();
}

const CommandRegistration kRegistration([] {
  using enum Parameter::Takes;
  return Command{
      .name = "optimize",
      .summary = "Optimize a model or an input pipeline.",
      .example =
          "graft optimize frozen.pb -o small.pb --fetch logits\n"
          "graft optimize saved_model/ -o out/ --rules my.rules\n"
          "graft optimize pipeline.pb -o out.pb --passes default,rebatch:num_workers=4",
      .parameters =
          {
              {"IN", "A GraphDef, a MetaGraphDef or a SavedModel's folder.", kOne, true},
              {"--output", "Where to write it: .pbtxt means text, .pb binary.", kOne, true, "OUT", "-o"},
              {"--passes", "The passes to run, in order. `graft passes` lists them.", kOne, false, "LIST"},
              kRulesFlag,
              {"--fetch", "The outputs to keep: nodes, or tensors such as split:1.", kList, false, "A,B"},
              {"--feed", "Tensors that you will supply. Each becomes a Placeholder.", kList, false, "A,B"},
              {"--approximate", "Also run the rules that may change float rounding.", kNothing},
              {"--disable", "Rules that must not fire.", kList, false, "RULE,RULE"},
              kOpsFlag,
              {"--report", "Write counts and times as JSON.", kOne, false, "FILE"},
              {"--trace", "List each rewrite on standard error.", kNothing},
              {"--max-rewrites", "Stop after N rewrites, to find a bad one by bisection.", kCount, false, "N"},
          },
      .run = Run,
  };
});

}  // namespace
}  // namespace graft::cli
