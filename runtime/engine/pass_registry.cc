#include "runtime/engine/pass_registry.h"

#include <mutex>

namespace graft {
namespace {

struct Entry {
  PassDefinition (*define)() = nullptr;
  std::once_flag defined;
  PassDefinition definition;
};

std::map<std::string_view, Entry>& Registry() {
  static auto* const registry = new std::map<std::string_view, Entry>();
  return *registry;
}

}  // namespace

PassRegistration::PassRegistration(std::string_view name, PassDefinition (*define)(), bool replaces) {
  Entry& entry = Registry()[name];
  if (entry.define == nullptr || replaces) entry.define = define;
}

std::vector<std::string_view> RegisteredPassNames() {
  std::vector<std::string_view> names;
  for (const auto& [name, entry] : Registry()) names.push_back(name);
  return names;
}

const PassDefinition* FindRegisteredPass(std::string_view name) {
  const auto found = Registry().find(name);
  if (found == Registry().end()) return nullptr;
  Entry& entry = found->second;
  std::call_once(entry.defined, [&entry] { entry.definition = entry.define(); });
  return &entry.definition;
}

}  // namespace graft
