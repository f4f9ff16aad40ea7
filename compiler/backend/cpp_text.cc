#include "compiler/backend/cpp_text.h"

#include <climits>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace graft::compiler {
namespace {

// Keywords, the lower-case macros of the standard headers, and the names that generated code uses itself.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class compl"
    " concept const consteval constexpr constinit const_cast continue co_await co_return co_yield decltype default"
    " delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long"
    " mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch template this"
    " thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t"
    " while xor xor_eq errno linux math_errhandling sched_priority stderr stdin stdout unix m ";

// Breaks at the last of the least nested commas that fit, or else at the first that does not.
void AppendWrapped(std::string_view line, std::string& code) {
  constexpr size_t kWidth = 120;
  constexpr size_t kMinimumLength = 24;
  const size_t margin = line.find_first_not_of(' ');
  const bool is_comment = margin != std::string_view::npos && line.substr(margin).starts_with("//");
  for (size_t indent = 0; !is_comment && indent + line.size() > kWidth; indent = margin + 4) {
    size_t best = 0;
    int best_depth = INT_MAX;
    int depth = 0;
    bool in_string = false;
    for (size_t i = 0; i + 1 < line.size() && (indent + i < kWidth || best == 0); ++i) {
      const char c = line[i];
      if (in_string && c == '\\') ++i;
      if (c == '"') in_string = !in_string;
      if (in_string) continue;
      depth += (c == '(' || c == '{' ? 1 : 0) - (c == ')' || c == '}' ? 1 : 0);
      if (c != ',' || i < kMinimumLength || depth > best_depth) continue;
      best = i + 1;
      best_depth = depth;
    }
    if (best == 0) break;
    absl::StrAppend(&code, line.substr(0, best), "\n", std::string(margin + 4, ' '));
    line.remove_prefix(best + 1);
  }
  absl::StrAppend(&code, line, "\n");
}

}  // namespace

std::string WrapLongLines(std::string_view code) {
  std::string wrapped;
  for (const std::string_view line : absl::StrSplit(code, '\n', absl::SkipEmpty())) AppendWrapped(line, wrapped);
  return wrapped;
}

std::string CppLiteral(std::string_view text) {
  // Two question marks would start a trigraph.
  return absl::StrCat("\"", absl::StrReplaceAll(absl::CEscape(text), {{"??", "?\\?"}}), "\"");
}

std::string CppString(std::string_view text) { return CppLiteral(text) + "sv"; }

std::string CppComment(std::string_view text) {
  std::string comment;
  for (const std::string_view raw : absl::StrSplit(text, '\n')) {
    // These characters reverse the direction of text, which compilers warn of.
    std::string line = absl::StrReplaceAll(absl::StripTrailingAsciiWhitespace(raw), {{"\xe2\x80\xaa", " "},
                                                                                     {"\xe2\x80\xab", " "},
                                                                                     {"\xe2\x80\xac", " "},
                                                                                     {"\xe2\x80\xad", " "},
                                                                                     {"\xe2\x80\xae", " "},
                                                                                     {"\xe2\x81\xa6", " "},
                                                                                     {"\xe2\x81\xa7", " "},
                                                                                     {"\xe2\x81\xa8", " "},
                                                                                     {"\xe2\x81\xa9", " "}});
    for (char& c : line) c = absl::ascii_iscntrl(c) ? ' ' : c;
    absl::StripTrailingAsciiWhitespace(&line);
    const bool would_continue = line.ends_with('\\') || line.ends_with("?\?/");
    absl::StrAppend(&comment, line.empty() ? "//" : "// ", line, would_continue ? " ." : "", "\n");
  }
  return comment;
}

std::string Indent(std::string_view code) {
  std::string indented;
  for (const std::string_view line : absl::StrSplit(code, '\n', absl::SkipEmpty()))
    absl::StrAppend(&indented, "  ", line, "\n");
  return indented;
}

std::string CppNames::Claim(std::string_view wanted) {
  std::string base(wanted);
  for (char& c : base) c = absl::ascii_isalnum(c) ? c : '_';
  if (base.empty() || !absl::ascii_isalpha(base.front())) base.insert(0, "v");
  if (kReserved.find(absl::StrCat(" ", base, " ")) != std::string_view::npos) base += '_';
  std::string name = base;
  while (!last_suffix_.try_emplace(name, 1).second) name = absl::StrCat(base, "_", ++last_suffix_[base]);
  return name;
}

}  // namespace graft::compiler
