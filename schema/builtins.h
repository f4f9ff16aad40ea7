// The signatures of the rule language's built-in functions, which builtins.inc lists.
#pragma once

#include <span>
#include <string_view>

namespace graft {

struct Builtin {
  std::string_view cpp_name;
  std::string_view name;
  std::string_view signature;
  std::string_view description;
};

std::span<const Builtin> AllBuiltins();
// Null if there is none of that name.
const Builtin* FindBuiltin(std::string_view name);

}  // namespace graft
