#include "compiler/words.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "schema/dtype.h"

namespace graft::compiler {

bool IsOpWord(std::string_view name) {
  const size_t first = name.find_first_not_of('_');
  return first != std::string_view::npos && absl::ascii_isupper(name[first]) &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

bool NamesOp(const syntax::Expr& call) { return call.heads[0].quoted || IsOpWord(call.heads[0].text); }

bool IsFreeWord(std::string_view word) {
  constexpr std::string_view kReserved[] = {"each", "ignore", "in",    "let", "shared", "where",
                                            "with", "true",   "false", "inf", "nan"};
  return std::ranges::count(kReserved, word) == 0 && !DTypeNamed(word);
}

bool IsNamedBuiltin(std::string_view name) { return absl::ascii_isalpha(name[0]) && name != "in" && name != "unary -"; }

}  // namespace graft::compiler
