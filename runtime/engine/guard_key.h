// What the decision tree's tests of guards look up, in generated code and in the interpreter alike.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/engine/matcher.h"

namespace graft {

// Evaluates a guard's subject at `root`, between two attempts at rules, and returns its key. That of a tensor is the
// key of its first element, if it is a constant.
int64_t GuardKey(Matcher& matcher, NodeId root, absl::FunctionRef<Value(Value root)> subject);

}  // namespace graft
