#include "runtime/engine/guard_key.h"

#include "runtime/program/decision_tree.h"
#include "schema/constant.h"

namespace graft {

int64_t GuardKey(Matcher& matcher, NodeId root, absl::FunctionRef<Value(Value root)> subject) {
  matcher.Begin(root, {});
  const Value value = subject(Value::Of(Tensor{root, 0}));
  if (!value.known()) return program::kNoKey;
  if (!value.is(Value::Type::kTensor)) return program::ValueKey(value);
  const Constant* constant = matcher.ConstantOf(value.tensor());
  if (constant == nullptr) return program::kNoKey;
  const Value first = constant->num_elements() == 0 ? Value() : ElementAt(*constant, 0);
  return first.known() ? program::ValueKey(first) : program::kUnreadableKey;
}

}  // namespace graft
