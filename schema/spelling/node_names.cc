#include "schema/spelling/node_names.h"

#include <ranges>
#include <string>

#include "absl/strings/str_cat.h"
#include "schema/spelling/spelling.h"

namespace graft {

std::string_view NearestNodeName(std::string_view name, std::span<const std::string_view> names) {
  // People give a layer's name for its last node, or a name with a scope too many or too few, such as "import/".
  const std::string scope = absl::StrCat(name, "/");
  const std::string ending = absl::StrCat("/", name);
  for (const std::string_view other : std::views::reverse(names)) {
    if (other.starts_with(scope) || other.ends_with(ending) || other == name.substr(name.find('/') + 1)) return other;
  }
  return name.empty() ? std::string_view() : NearestName(name, names);
}

}  // namespace graft
