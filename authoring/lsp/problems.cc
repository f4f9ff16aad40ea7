#include <map>

#include "absl/strings/str_cat.h"
#include "authoring/lsp/features.h"

namespace graft::lsp {
namespace {

struct Imported {
  const compiler::Source* source;
  compiler::Range through;  // The import, in the file itself.
};

// By path. The unit lists its sources depth first, so each follows the direct import that led to it.
std::map<std::string_view, Imported> ImportedSources(const Snapshot& snapshot) {
  std::map<std::string, compiler::Range> direct;
  for (const compiler::syntax::Import& import : snapshot.source().syntax.imports) {
    direct.try_emplace(snapshot.PathOfImport(import.path.name.text), import.path.span.range);
  }
  std::map<std::string_view, Imported> imported;
  compiler::Range through;
  for (const compiler::Source& source : snapshot.unit().sources) {
    if (const auto found = direct.find(source.path()); found != direct.end()) through = found->second;
    imported.try_emplace(source.path(), &source, through);
  }
  return imported;
}

}  // namespace

std::vector<Problem> Problems(const Snapshot& snapshot) {
  const std::map<std::string_view, Imported> imported = ImportedSources(snapshot);
  std::vector<Problem> problems;
  for (const compiler::Diagnostic& diagnostic : snapshot.compilation().diagnostics) {
    const auto& [source, through] = imported.at(diagnostic.file);
    Problem& problem =
        problems.emplace_back(diagnostic.severity, ExtentOf(*source, diagnostic.range), diagnostic.message);
    for (const std::string& note : diagnostic.notes) absl::StrAppend(&problem.message, "\nnote: ", note);
    if (source == &snapshot.source()) continue;
    const std::string_view name = std::string_view(diagnostic.file).substr(diagnostic.file.rfind('/') + 1);
    problem.message = absl::StrCat("in ", name, ":", diagnostic.range.begin.line, ": ", problem.message);
    problem.origin = {diagnostic.file, problem.extent};
    problem.extent = ExtentOf(snapshot.source(), through);
  }
  return problems;
}

}  // namespace graft::lsp
