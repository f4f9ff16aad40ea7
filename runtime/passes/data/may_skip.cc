// The extern `may_skip`, which a rule asks before it drops an operand.
#include "runtime/engine/externs.h"
#include "runtime/engine/pass_context.h"
#include "runtime/passes/data/outside.h"

namespace graft::data {
namespace {

struct FailuresInContext : Failures {
  explicit FailuresInContext(PassContext& context) : Failures(context.module()) {}
};

Value MaySkip(Matcher& matcher, Args args) {
  if (args[0].node() < 0) return {};
  return Value::Bool(matcher.Analysis<FailuresInContext>().MaySkip(matcher.graph(), {args[0].node(), 0}));
}

const ExternRegistration kRegistration[] = {{"may_skip", "(tensor) -> bool", MaySkip}};

}  // namespace
}  // namespace graft::data
