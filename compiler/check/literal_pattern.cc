#include "compiler/check/literal_pattern.h"

#include "compiler/check/literal.h"

namespace graft::compiler {

using checked::Pattern;
using checked::PatternId;

constexpr Type kTensor{Type::kTensor};

void CheckLiteralPattern(Context& context, PatternId id, checked::Expr& literal) {
  Pattern& pattern = context.rule.patterns[id];
  if (pattern.type.base != Type::kTensor) {
    if (!Accepts(pattern.type, literal.type)) {
      literal = context.Error(literal.span, "expected ", Describe(pattern.type), ", found ", Describe(literal.type));
    }
    ConvertLiteral(context, literal, pattern.type);
  } else if (!literal.type.is_data() || (pattern.type.is_list() && !literal.type.may_be_list())) {
    context.Error(literal.span, "expected ", Describe(pattern.type), ", found ", Describe(literal.type));
  } else if (pattern.type.is_list()) {
    pattern.kind = Pattern::Kind::kList;
    for (const Value value : literal.literal.items()) {
      if (!context.Admit(literal.span)) return;
      checked::Expr item = checked::Literal(value, literal.type.Item(), literal.span);
      pattern.items.push_back(context.AddPattern(id, kTensor, literal.span));
      CheckLiteralPattern(context, pattern.items.back(), item);
    }
    return;
  } else {
    RejectUnknowns(context, literal);
  }
  if (literal.type.failed()) return;
  pattern.kind = Pattern::Kind::kLiteral;
  pattern.literal = literal.literal;
}

void CheckSplatPattern(Context& context, PatternId id, const syntax::Expr& call) {
  Pattern& pattern = context.rule.patterns[id];
  std::optional<checked::Expr> literal;
  if (call.operands.size() == 1) literal = CheckLiteral(context, call.operands[0]);
  if (!literal || literal->type.is_list() || !literal->type.is_data() || literal->type.is(Type::kAny)) {
    context.Error(call.span, "splat takes one literal number, bool or string, as in splat(1)");
  } else if (!Accepts(pattern.type, kTensor) || pattern.type.is(Type::kConstant)) {
    context.Error(call.span, "expected ", Describe(pattern.type), ", but splat matches a tensor");
  } else {
    pattern.kind = Pattern::Kind::kSplat;
    pattern.literal = literal->literal;
  }
}

}  // namespace graft::compiler
