#include "schema/builtins.h"

namespace graft {
namespace {

constexpr Builtin kBuiltins[] = {
#define GRAFT_BUILTIN(cpp_name, name, signature, description) {#cpp_name, name, signature, description},
#include "schema/builtins.inc"
#undef GRAFT_BUILTIN
};

}  // namespace

std::span<const Builtin> AllBuiltins() { return kBuiltins; }

const Builtin* FindBuiltin(std::string_view name) {
  for (const Builtin& builtin : kBuiltins) {
    if (builtin.name == name) return &builtin;
  }
  return nullptr;
}

}  // namespace graft
