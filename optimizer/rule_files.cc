#include "optimizer/rule_files.h"

#include <memory>
#include <utility>
#include <vector>

#include "compiler/compile.h"
#include "fmt/format.h"
#include "optimizer/stopwatch.h"
#include "runtime/engine/interpreter.h"

namespace graft {
namespace {

compiler::CompileOptions OptionsFor(const PassSet& passes, bool warnings) {
  return {.op_lists = passes.op_lists, .warnings = warnings};
}

absl::Status Add(const std::string& path, const compiler::Compilation& compilation, const Stopwatch& loading,
                 PassSet& passes) {
  if (compilation.program == nullptr) return absl::InvalidArgumentError(compiler::Render(compilation.diagnostics));
  PassDefinition pass = InterpretedPass(compilation.program);
  auto files = std::make_shared<const std::vector<compiler::SourceFile>>(compilation.files);
  for (const compiler::SourceFile& file : *files) pass.sources.push_back({file.path, file.contents});
  pass.create = [files, create = std::move(pass.create)](const PassOptions& options) { return create(options); };
  // An extern that this binary lacks is a fault of the file like any other.
  if (!compilation.program->externs.empty()) {
    const absl::Status bound = pass.create({}).status();
    if (!bound.ok()) return absl::NotFoundError(fmt::format("{}\n", bound.message()));
  }
  const absl::Status added = passes.Add(std::move(pass));
  if (!added.ok()) return absl::AlreadyExistsError(fmt::format("{}: error: {}\n", path, added.message()));
  passes.load_ms += loading.milliseconds();
  return absl::OkStatus();
}

}  // namespace

absl::Status LoadRuleFile(const std::string& path, PassSet& passes, std::string* warnings) {
  const Stopwatch loading;
  const compiler::Compilation compilation = compiler::CompileFile(path, OptionsFor(passes, warnings != nullptr));
  if (warnings != nullptr && compilation.program != nullptr) *warnings = compiler::Render(compilation.diagnostics);
  return Add(path, compilation, loading, passes);
}

absl::Status LoadRuleText(const std::string& path, std::string_view text, PassSet& passes) {
  const Stopwatch loading;
  return Add(path, compiler::CompileText(path, text, OptionsFor(passes, false)), loading, passes);
}

}  // namespace graft
