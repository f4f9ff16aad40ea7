#include "runtime/io/fault.h"

#include "absl/strings/escaping.h"
#include "utf8_validity.h"

namespace graft {

bool Faults::CheckText(std::string_view text) {
  return utf8_range::IsStructurallyValid(text) || Malformed(text, "a name here is not valid UTF-8");
}

std::string Printable(std::string_view text) {
  constexpr size_t kMaxSize = 400;
  return absl::Utf8SafeCHexEscape(text.substr(0, kMaxSize)) + (text.size() > kMaxSize ? "..." : "");
}

std::string Quote(std::string_view name) { return "'" + Printable(name) + "'"; }

}  // namespace graft
