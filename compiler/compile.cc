#include "compiler/compile.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/analyse/analyse.h"
#include "compiler/backend/build_tree.h"
#include "compiler/check/check.h"
#include "compiler/lower/lower.h"
#include "compiler/resolve.h"
#include "compiler/unit.h"

namespace graft::compiler {
namespace {

const SourceFile* FindFile(const std::vector<SourceFile>& files, const std::string& path) {
  auto found = std::ranges::find(files, path, &SourceFile::path);
  if (found == files.end() && !files.empty()) {
    found =
        std::ranges::find(files, FileIdentity(path), [](const SourceFile& file) { return FileIdentity(file.path); });
  }
  return found == files.end() ? nullptr : &*found;
}

}  // namespace

Compilation CompileFile(const std::string& path, const CompileOptions& options) {
  const absl::StatusOr<std::string> text = ReadSourceFile(path);
  if (text.ok()) return CompileText(path, *text, options);
  return {.diagnostics = {{.file = path, .message = absl::StrCat("cannot read the file: ", text.status().message())}}};
}

Compilation CompileText(const std::string& path, std::string_view text, const CompileOptions& options) {
  auto unit = std::make_shared<Unit>();
  unit->sources.emplace_back(path, text);
  Reporter reporter(unit->sources);
  for (const std::string& op_list : options.op_lists) {
    if (!unit->definitions.ops.AddOpList(op_list)) reporter.Error({}, "the extra ops are not a valid OpList");
  }
  Compilation compilation{.files = {{path, std::string(text)}}};
  Resolve(*unit, reporter, [&](const std::string& import, size_t max_bytes) {
    const SourceFile* given = FindFile(options.files, import);
    absl::StatusOr<std::string> contents = given != nullptr ? given->contents : ReadSourceFile(import, max_bytes);
    if (contents.ok()) compilation.files.push_back({import, *contents});
    return contents;
  });
  Check(*unit, reporter);
  const std::vector<int> order = Analyse(*unit, options.warnings, reporter);
  if (reporter.num_errors() == 0 && !options.check_only) {
    auto program = std::make_shared<program::Program>(Lower(*unit, order));
    BuildTree(*program);
    compilation.program = std::move(program);
  }
  compilation.diagnostics = reporter.Finish();
  if (!options.warnings) {
    std::erase_if(compilation.diagnostics, [](const Diagnostic& each) { return each.severity == Severity::kWarning; });
  }
  compilation.unit = std::move(unit);
  return compilation;
}

}  // namespace graft::compiler
