// Functions written in C++ that rules call through `extern fn`.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/engine/matcher.h"

namespace graft {

struct Extern {
  struct Parameter {
    Value::Type type = Value::Type::kUnknown;  // Of the innermost items. Any will do if it is unknown.
    int list_depth = 0;
  };

  std::string_view name;
  std::string_view signature;
  RuleFunction function;
  std::vector<Parameter> parameters;
};

// Define one at namespace scope, in a library with `alwayslink = True`:
//
//   const ExternRegistration kIsEven("is_even", "(int) -> bool", [](Matcher&, Args args) {
//     return Value::Bool(args[0].integer() % 2 == 0);
//   });
//
// The function is called only with known arguments of the declared types. It declines by returning Value(). What its
// result points to must be in Matcher::arena(), or live longer.
struct ExternRegistration {
  ExternRegistration(std::string_view name, std::string_view signature, RuleFunction function);
};

// Null if this binary has none of that name.
const Extern* FindExtern(std::string_view name);

// Calls it if the arguments fit its signature. Ints become floats where it asks for those.
Value CallChecked(const Extern& callee, Matcher& matcher, Args args);

}  // namespace graft
