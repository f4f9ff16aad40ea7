#include "runtime/engine/externs.h"

#include <algorithm>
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

Extern::Parameter ParseParameter(std::string_view text) {
  static constexpr std::pair<std::string_view, Type> kTypes[] = {
      {"bool", Type::kBool},   {"int", Type::kInt},   {"float", Type::kFloat},   {"string", Type::kString},
      {"dtype", Type::kDType}, {"func", Type::kFunc}, {"tensor", Type::kTensor}, {"shape", Type::kShape}};
  Extern::Parameter parameter;
  while (absl::ConsumePrefix(&text, "list(") && absl::ConsumeSuffix(&text, ")")) ++parameter.list_depth;
  for (const auto& [name, type] : kTypes) {
    if (name == text) parameter.type = type;
  }
  return parameter;
}

bool FitsAsItIs(Value value, Extern::Parameter parameter) {
  return parameter.list_depth == 0 && value.known() && (value.is(parameter.type) || parameter.type == Type::kUnknown);
}

// The compiler has checked all but the values, such as value(c), whose type only the graph knows.
Value Conform(Value value, Extern::Parameter parameter, Arena& arena) {
  if (parameter.list_depth > 0) {
    const std::span<Value> items = arena.CopyArray(value.items());
    for (Value& item : items) {
      item = Conform(item, {parameter.type, parameter.list_depth - 1}, arena);
      if (!item.known()) return {};
    }
    return value.has_items() ? Value::List(items) : Value();
  }
  if (parameter.type == Type::kFloat && value.is(Type::kInt)) return Value::Float(value.number());
  if (parameter.type == Type::kShape && value.is(Type::kList)) return Value::Shape(value.items());
  return FitsAsItIs(value, parameter) ? value : Value();
}

// Out of line, so that a call whose arguments fit saves no registers.
[[gnu::noinline]] Value CallConformed(const Extern& callee, Matcher& matcher, Args args) {
  const std::span<Value> conformed = matcher.arena().CopyArray<Value>(args);
  for (size_t i = 0; i < conformed.size(); ++i) {
    conformed[i] = Conform(conformed[i], callee.parameters[i], matcher.arena());
    if (!conformed[i].known()) return {};
  }
  return callee.function(matcher, conformed);
}

}  // namespace

ExternRegistration::ExternRegistration(std::string_view name, std::string_view signature, RuleFunction function) {
  Extern& added = Registry()[name] = {name, signature, function};
  const std::string_view parameters = signature.substr(1, signature.rfind(") ->") - 1);
  for (const std::string_view text : absl::StrSplit(parameters, ", ", absl::SkipEmpty())) {
    added.parameters.push_back(ParseParameter(text));
  }
}

const Extern* FindExtern(std::string_view name) {
  const auto found = Registry().find(name);
  return found == Registry().end() ? nullptr : &found->second;
}

Value CallChecked(const Extern& callee, Matcher& matcher, Args args) {
  for (size_t i = 0; i < args.size(); ++i) {
    if (!FitsAsItIs(args[i], callee.parameters[i])) return CallConformed(callee, matcher, args);
  }
  return callee.function(matcher, args);
}

}  // namespace graft
