#include "compiler/type.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace graft::compiler {
namespace {

// By Type::Base.
constexpr std::array<std::string_view, 13> kNames = {"<error>", "any",   "T",     "bool", "int",      "float", "number",
                                                     "string",  "dtype", "shape", "func", "constant", "tensor"};

Type WithShapeAsList(Type type) { return type.base == Type::kShape ? Type{Type::kInt, type.depth + 1} : type; }

}  // namespace

std::string ToString(Type type) {
  std::string text;
  for (int i = 0; i < type.depth; ++i) text += "list(";
  return absl::StrCat(text, kNames[type.base], std::string(type.depth, ')'));
}

std::string Describe(Type type) {
  if (type.is(Type::kAny) || type.is(Type::kGeneric)) return "a value";
  if (type.depth == 1 && (type.base == Type::kAny || type.base == Type::kGeneric)) return "a list";
  return (type.is(Type::kInt) ? "an " : "a ") + ToString(type);
}

std::string ToString(const Signature& signature) {
  std::string text;
  for (const Type parameter : signature.parameters)
    absl::StrAppend(&text, text.empty() ? "" : ", ", ToString(parameter));
  return absl::StrCat("(", text, ") -> ", ToString(signature.result));
}

Signature ParseSignature(std::string_view text) {
  Signature signature;
  int depth = 0;
  for (const std::string_view word : absl::StrSplit(text, absl::ByAnyChar("(),-> "), absl::SkipEmpty())) {
    if (word == "list") {
      ++depth;
    } else {
      signature.parameters.push_back({BaseNamed(word).value_or(Type::kAny), std::exchange(depth, 0)});
    }
  }
  signature.result = signature.parameters.back();
  signature.parameters.pop_back();
  return signature;
}

std::optional<Type::Base> BaseNamed(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Type::Base>(found - kNames.begin());
}

std::vector<std::string_view> BaseNames() { return {kNames.begin() + Type::kBool, kNames.end()}; }

Type TypeOf(const AttrDef& attr) {
  const auto base = [&] {
    switch (attr.type) {
      case Value::Type::kBool:
        return Type::kBool;
      case Value::Type::kInt:
        return Type::kInt;
      case Value::Type::kFloat:
        return Type::kFloat;
      case Value::Type::kString:
        return Type::kString;
      case Value::Type::kDType:
        return Type::kDType;
      case Value::Type::kShape:
        return Type::kShape;
      case Value::Type::kConstant:
        return Type::kConstant;
      case Value::Type::kFunc:
        return Type::kFunc;
      default:
        return Type::kAny;
    }
  }();
  return {base, attr.is_list ? 1 : 0};
}

bool Accepts(Type wanted, Type given) {
  if (wanted.failed() || given.failed()) return true;
  if (wanted.is(Type::kConstant)) return given.is_data() || given.is(Type::kTensor);
  wanted = WithShapeAsList(wanted);
  given = WithShapeAsList(given);
  if (wanted.base == Type::kAny || wanted.base == Type::kGeneric) {
    return given.depth >= wanted.depth || given.base == Type::kAny;
  }
  if (given.base == Type::kAny) return given.depth <= wanted.depth && !wanted.is(Type::kTensor);
  if (given.depth != wanted.depth) return false;
  if (wanted.is_numeric() && given.is_numeric()) return wanted.base != Type::kInt || given.base != Type::kFloat;
  return given.base == wanted.base;
}

std::optional<Type> Join(Type a, Type b) {
  if (a == b) return a;
  if (a.failed() || b.failed()) return Type{};
  if (b.base == Type::kAny && (a.base != Type::kAny || b.depth < a.depth)) std::swap(a, b);
  if (a.base == Type::kAny) {
    if (a.depth > WithShapeAsList(b).depth || b.is(Type::kTensor)) return std::nullopt;
    return b.is_numeric() ? Type{Type::kNumber, b.depth} : b;
  }
  a = WithShapeAsList(a);
  b = WithShapeAsList(b);
  if (a == b) return a;
  if (a.depth == b.depth && a.is_numeric() && b.is_numeric()) return Type{Type::kNumber, a.depth};
  return std::nullopt;
}

std::optional<Type> JoinAsInputs(Type a, Type b) {
  if (const std::optional<Type> joined = Join(a, b)) return joined;
  if (b.base == Type::kTensor) std::swap(a, b);
  if (a.base == Type::kTensor && b.is_data() && (a.depth == 0 || b.may_be_list())) return a;
  return std::nullopt;
}

}  // namespace graft::compiler
