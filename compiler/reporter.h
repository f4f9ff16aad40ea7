// Collects the diagnostics of one compilation.
#pragma once

#include <deque>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "compiler/diagnostic.h"
#include "compiler/limits.h"
#include "compiler/source.h"

namespace graft::compiler {

class Reporter {
 public:
  explicit Reporter(const std::deque<Source>& sources) : sources_(sources) {}

  // A repeat, as when a `pattern` with a mistake is used twice, is counted but not listed.
  void Error(Span span, std::string message, std::vector<std::string> notes = {});
  void Warning(Span span, std::string message, std::vector<std::string> notes = {});

  int num_errors() const { return num_errors_; }
  // Further errors will not be listed, so they are not worth looking for.
  bool full() const { return num_errors_ > kMaxDiagnostics; }
  // "file:line"
  std::string Where(Span span) const;
  // Sorted by file and position.
  std::vector<Diagnostic> Finish();

 private:
  void Add(Severity severity, Span span, std::string message, std::vector<std::string> notes);

  const std::deque<Source>& sources_;
  std::vector<Diagnostic> diagnostics_;
  std::set<std::tuple<int, Location, std::string>> seen_;
  int num_errors_ = 0;
  int num_warnings_ = 0;
};

// "1 input", "2 inputs".
std::string Count(size_t count, std::string_view noun);

}  // namespace graft::compiler
