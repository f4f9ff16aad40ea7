// The extern of division.rules, and the line that makes those rules run by default.
#include <cmath>

#include "optimizer/pass_set.h"
#include "runtime/engine/externs.h"

namespace {

graft::Value HasExactReciprocal(graft::Matcher& /*matcher*/, graft::Args args) {
  const auto divisor = static_cast<float>(args[0].number());
  int exponent = 0;
  const bool is_power_of_two = std::abs(std::frexp(divisor, &exponent)) == 0.5F;
  // TensorFlow flushes subnormals to zero.
  return graft::Value::Bool(is_power_of_two && std::isnormal(divisor) && std::isnormal(1 / divisor));
}

const graft::ExternRegistration kExtern("has_exact_reciprocal", "(float) -> bool", HasExactReciprocal);
const graft::DefaultPassRegistration kDefault("division");

}  // namespace
