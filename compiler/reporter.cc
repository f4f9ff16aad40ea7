#include "compiler/reporter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace graft::compiler {
namespace {

// A longer line is made by a program, and showing it would not help.
constexpr size_t kMaxShownLine = 1000;

}  // namespace

void Reporter::Error(Span span, std::string message, std::vector<std::string> notes) {
  if (++num_errors_ <= kMaxDiagnostics) Add(Severity::kError, span, std::move(message), std::move(notes));
}

void Reporter::Warning(Span span, std::string message, std::vector<std::string> notes) {
  if (++num_warnings_ <= kMaxDiagnostics) Add(Severity::kWarning, span, std::move(message), std::move(notes));
}

void Reporter::Add(Severity severity, Span span, std::string message, std::vector<std::string> notes) {
  if (!seen_.emplace(span.file, span.range.begin, message).second) return;
  const Source& source = sources_[span.file];
  const std::string_view line = source.Line(span.range.begin.line);
  diagnostics_.push_back({severity, source.path(), span.range, std::move(message), std::move(notes),
                          std::string(line.size() > kMaxShownLine ? "" : line)});
}

std::string Reporter::Where(Span span) const {
  return absl::StrCat(sources_[span.file].path(), ":", span.range.begin.line);
}

std::vector<Diagnostic> Reporter::Finish() {
  std::ranges::stable_sort(diagnostics_, {}, [](const Diagnostic& d) { return std::tie(d.file, d.range.begin); });
  if (full()) {
    diagnostics_.push_back(
        {.file = sources_[0].path(), .message = absl::StrCat("stopped after ", kMaxDiagnostics, " errors")});
  }
  return std::move(diagnostics_);
}

std::string Count(size_t count, std::string_view noun) { return absl::StrCat(count, " ", noun, count == 1 ? "" : "s"); }

}  // namespace graft::compiler
