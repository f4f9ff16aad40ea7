// The static types of expressions, and the signatures of functions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/op_schema.h"

namespace graft::compiler {

struct Type {
  enum Base : uint8_t {
    kError,    // Already reported, so it fits anywhere.
    kAny,      // Known only while matching. It may be a list.
    kGeneric,  // The T of a signature.
    kBool,
    kInt,
    kFloat,
    kNumber,  // An int or a float.
    kString,
    kDType,
    kShape,
    kFunc,
    kConstant,  // The value of a tensor attr.
    kTensor,
  };

  Base base = kError;
  int depth = 0;  // How many times over it is a list.

  friend bool operator==(Type, Type) = default;

  bool is(Base wanted) const { return base == wanted && depth == 0; }
  bool failed() const { return base == kError; }
  bool is_numeric() const { return base == kInt || base == kFloat || base == kNumber; }
  bool is_list() const { return depth > 0 || base == kShape; }
  bool may_be_list() const { return is_list() || base == kAny || failed(); }
  // Numbers, bools or strings, in lists or not: what can become a constant.
  bool is_data() const { return base != kTensor && base != kFunc && base != kDType; }
  Type List() const { return {base, depth + 1}; }
  Type Item() const { return depth > 0 ? Type{base, depth - 1} : Type{base == kShape ? kInt : base}; }
};

struct Signature {
  std::vector<Type> parameters;
  Type result;
};

// As rules spell it: "list(int)".
std::string ToString(Type type);
// With its article: "an int".
std::string Describe(Type type);
// "(tensor, list(int)) -> func"
std::string ToString(const Signature& signature);
// The reverse, for the signatures of built-in functions.
Signature ParseSignature(std::string_view text);
std::optional<Type::Base> BaseNamed(std::string_view name);
std::vector<std::string_view> BaseNames();

Type TypeOf(const AttrDef& attr);
inline Type TypeOf(const ArgDef& arg) { return {Type::kTensor, arg.is_list() ? 1 : 0}; }

// Whether a value of type `given` may stand where `wanted` is needed.
bool Accepts(Type wanted, Type given);
// The type that covers both, if they can be compared.
std::optional<Type> Join(Type a, Type b);
// As Join, but data may also stand beside tensors, since it becomes a constant.
std::optional<Type> JoinAsInputs(Type a, Type b);

}  // namespace graft::compiler
