#include "runtime/engine/externs.h"

#include <map>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace graft {
namespace {

using Type = Value::Type;

std::map<std::string_view, Extern>& Registry() {
  static auto* const registry = new std::map<std::string_view, Extern>();
  return *registry;
}

// The compiler has checked all but the values, such as value(c), whose type only the graph knows.
Value Conform(Value value, std::string_view type, Arena& arena) {
  static constexpr std::pair<std::string_view, Type> kTypes[] = {
      {"bool", Type::kBool},   {"int", Type::kInt},   {"float", Type::kFloat},   {"string", Type::kString},
      {"dtype", Type::kDType}, {"func", Type::kFunc}, {"tensor", Type::kTensor}, {"shape", Type::kShape}};
  if (absl::ConsumePrefix(&type, "list(") && absl::ConsumeSuffix(&type, ")")) {
    const std::span<Value> items = arena.CopyArray(value.items());
    for (Value& item : items) {
      item = Conform(item, type, arena);
      if (!item.known()) return {};
    }
    return value.has_items() ? Value::List(items) : Value();
  }
  if (type == "float" && value.is(Type::kInt)) return Value::Float(value.number());
  if (type == "shape" && value.is(Type::kList)) return Value::Shape(value.items());
  for (const auto& [name, wanted] : kTypes) {
    if (name == type && !value.is(wanted)) return {};
  }
  return value;
}

}  // namespace

ExternRegistration::ExternRegistration(std::string_view name, std::string_view signature, RuleFunction function) {
  Registry()[name] = {name, signature, function};
}

const Extern* FindExtern(std::string_view name) {
  const auto found = Registry().find(name);
  return found == Registry().end() ? nullptr : &found->second;
}

Value CallChecked(const Extern& callee, Matcher& matcher, Args args) {
  const std::string_view parameters = callee.signature.substr(1, callee.signature.rfind(") ->") - 1);
  const std::span<Value> conformed = matcher.arena().CopyArray<Value>(args);
  auto arg = conformed.begin();
  for (const std::string_view type : absl::StrSplit(parameters, ", ", absl::SkipEmpty())) {
    *arg = Conform(*arg, type, matcher.arena());
    if (!arg++->known()) return {};
  }
  return callee.function(matcher, conformed);
}

}  // namespace graft
