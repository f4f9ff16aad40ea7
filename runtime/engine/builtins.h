// The rule language's built-in functions, as schema/builtins.inc lists them.
#pragma once

#include "runtime/engine/matcher.h"

namespace graft::fn {

#define GRAFT_BUILTIN(cpp_name, name, signature, description) Value cpp_name(Matcher& m, Args args);
#include "schema/builtins.inc"
#undef GRAFT_BUILTIN

// These take their later operands as functions, and call only those that they need.

template <typename Right>
Value And(Value left, const Right& right) {
  return left.is_true() ? right() : left.is_false() ? left : Value();
}

template <typename Right>
Value Or(Value left, const Right& right) {
  return left.is_false() ? right() : left.is_true() ? left : Value();
}

template <typename Then, typename Else>
Value If(Value condition, const Then& then, const Else& otherwise) {
  return condition.is_true() ? then() : condition.is_false() ? otherwise() : Value();
}

// Whether `body` succeeds for each index below `length`.
template <typename Body>
bool Every(int length, const Body& body) {
  for (int index = 0; index < length; ++index) {
    if (!body(index)) return false;
  }
  return true;
}

}  // namespace graft::fn
