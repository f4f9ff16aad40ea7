#include "compiler/analyse/guards.h"

#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"

namespace graft::compiler {
namespace {

using checked::Expr;
using checked::kNone;
using Kind = Expr::Kind;

// Trying the sides of an || copies the model, so only so many are tried.
constexpr int kMaxTrials = 16;

struct Relation {
  std::string_view name;
  std::string_view negated;
  std::string_view mirrored;
};
constexpr std::array<Relation, 6> kRelations = {
    {{"==", "!=", "=="}, {"!=", "==", "!="}, {"<", ">=", ">"}, {"<=", ">", ">="}, {">", "<=", "<"}, {">=", "<", "<="}}};

const Relation* FindRelation(std::string_view name) {
  const auto* found = std::ranges::find(kRelations, name, &Relation::name);
  return found == kRelations.end() ? nullptr : found;
}

// The values that stand in the relation to a literal.
Domain DomainOf(std::string_view relation, Value literal, bool is_int) {
  if (relation == "==") return Domain::Of({&literal, 1});
  if (relation == "!=") return {.none_of = {literal}};
  Domain domain;
  const bool upper = relation[0] == '<';
  Domain::Bound bound{literal.number(), relation.size() == 1};
  if (is_int && bound.strict) bound = {upper ? std::ceil(bound.value) - 1 : std::floor(bound.value) + 1};
  (upper ? domain.high : domain.low) = bound;
  return domain;
}

// NaN is unequal to itself and in no order, and floats are rounded before they are compared.
bool IsExact(Type type) { return type.base != Type::kFloat && type.base != Type::kNumber && type.base != Type::kAny; }

class Guards {
 public:
  Guards(const checked::Rule& rule, std::vector<TermId> variables, Model& model)
      : rule_(rule), variables_(std::move(variables)), literals_(variables_.size()), model_(model) {}

  GuardResult Run() {
    for (const checked::Clause& clause : rule_.clauses) {
      if (!clause.is_guard()) {
        variables_[clause.variable] = TermOf(clause.value);
        literals_[clause.variable] = LiteralOf(clause.value);
      } else if (!Impose(clause.value, true)) {
        result_.contradiction = &clause.value;
        break;
      }
    }
    return std::move(result_);
  }

 private:
  Value LiteralOf(const Expr& expr) const {
    if (expr.is(Kind::kSlot)) return literals_[expr.index];
    if (!expr.calls("+") && !expr.calls("-") && !expr.calls("*")) return expr.literal;
    const Value a = LiteralOf(expr.args[0]);
    const Value b = LiteralOf(expr.args[1]);
    if (!a.is(Value::Type::kInt) || !b.is(Value::Type::kInt)) return {};
    int64_t result = 0;
    const bool overflows = expr.name == "+"   ? __builtin_add_overflow(a.integer(), b.integer(), &result)
                           : expr.name == "-" ? __builtin_sub_overflow(a.integer(), b.integer(), &result)
                                              : __builtin_mul_overflow(a.integer(), b.integer(), &result);
    return overflows ? Value() : Value::Int(result);
  }

  // What the OpDef or the function itself allows.
  Domain Inherent(const Expr& expr, TermId first) const {
    Domain domain;
    if (expr.type.is(Type::kBool)) domain.one_of = {Value::Bool(false), Value::Bool(true)};
    if (expr.calls("rank") || expr.calls("len") || expr.calls("uses") || expr.calls("abs")) domain.low = {0};
    if (expr.calls("op") && !model_.terms[first].ops.empty()) {
      std::vector<Value>& names = domain.one_of.emplace();
      for (const OpSchema* op : model_.terms[first].ops) names.push_back(Value::String(op->name));
    }
    return domain;
  }

  TermId TermOf(const Expr& expr) {
    Terms& terms = model_.terms;
    if (expr.is(Kind::kSlot)) {
      TermId& term = variables_[expr.index];
      return term == kNone ? term = terms.Add() : term;
    }
    std::string key = absl::StrCat(static_cast<int>(expr.kind), " ", expr.op != nullptr ? expr.op->name : expr.name,
                                   " ", expr.is(Kind::kLiteral) ? ToString(expr.literal) : "");
    TermId first = kNone;
    for (const Expr& arg : expr.args) {
      const TermId term = terms.Find(TermOf(arg));
      if (first == kNone) first = term;
      absl::StrAppend(&key, " ", term);
    }
    for (const std::string& name : expr.attr_names) absl::StrAppend(&key, " ", name);
    if (expr.calls("dtype")) return terms.DType(first);
    const checked::PatternId node = expr.args.empty() ? kNone : rule_.NodeOf(expr.args[0]);
    // An absent wrapper's name stands for another node.
    if (node != kNone && rule_.patterns[node].optional) return terms.Add();
    if (expr.is(Kind::kAttr)) {
      const TermId attr = terms.Attr(first, expr.name);
      terms.Restrict(attr, Inherent(expr, first));
      return attr;
    }
    const auto [entry, added] = model_.computed.try_emplace(key);
    if (added) entry->second = terms.Add({.domain = Inherent(expr, first)});
    return entry->second;
  }

  // Whether a graph can give it any value in its domain, whatever other such expressions are.
  bool IsIndependent(const Expr& expr) const {
    if (expr.is(Kind::kSlot)) return rule_.variables[expr.index].origin == checked::Variable::Origin::kPattern;
    return (expr.is(Kind::kAttr) || expr.calls("dtype") || expr.calls("rank") || expr.calls("op")) &&
           IsIndependent(expr.args[0]);
  }

  bool Restrict(const Expr& guard, const Expr& subject, const Domain& domain) {
    if (!IsIndependent(subject)) result_.opaque.insert(TermOf(guard));
    return model_.terms.Restrict(TermOf(subject), domain);
  }

  bool ImposeOpaque(const Expr& guard, bool truth) {
    const Value value = Value::Bool(truth);
    return Restrict(guard, guard, Domain::Of({&value, 1}));
  }

  bool ImposeRelation(const Expr& guard, const Relation& written, bool truth) {
    const Expr* left = guard.args.data();
    const Expr* right = &guard.args[1];
    const bool exact = IsExact(left->type) && IsExact(right->type);
    if (!truth && !exact && written.name != "==" && written.name != "!=") return ImposeOpaque(guard, truth);
    const Relation* relation = truth ? &written : FindRelation(written.negated);
    if (LiteralOf(*left).known()) {
      std::swap(left, right);
      relation = FindRelation(relation->mirrored);
    }
    const Value literal = LiteralOf(*right);
    // Beyond this, doubles do not tell neighbouring ints apart.
    constexpr double kLargest = 1e15;
    const bool precise = !literal.is_number() || std::abs(literal.number()) < kLargest;
    if (literal.known() && precise && (relation->name != "!=" || IsExact(right->type))) {
      Domain domain = DomainOf(relation->name, literal, left->type.is(Type::kInt));
      const Value other = LiteralOf(*left);
      return other.known() ? domain.Intersect(Domain::Of({&other, 1})) : Restrict(guard, *left, domain);
    }
    const TermId a = TermOf(*left);
    const TermId b = TermOf(*right);
    const bool strict = relation->name == "<" || relation->name == ">" || (relation->name == "!=" && exact);
    if (strict && model_.terms.Find(a) == model_.terms.Find(b)) return false;
    if (relation->name == "==" && exact && !model_.terms.Merge(a, b)) return false;
    // `a != b` and `a == b` are one question.
    Expr canonical = guard;
    const bool flip = written.name == "!=" || (exact && written.name[0] == '>');
    if (flip) canonical.name = written.negated;
    return ImposeOpaque(canonical, truth != flip);
  }

  bool IsPossible(const Expr& guard, bool truth) {
    if (++trials_ > kMaxTrials) return true;
    const Model model = model_;
    const std::vector<TermId> variables = variables_;
    const std::set<TermId> opaque = result_.opaque;
    const bool possible = Impose(guard, truth);
    model_ = model;
    variables_ = variables;
    result_.opaque = opaque;
    return possible;
  }

  bool Impose(const Expr& guard, bool truth) {
    if (const Value literal = LiteralOf(guard); literal.known()) return literal.is_true() == truth;
    if (guard.calls("!")) return Impose(guard.args[0], !truth);
    if (guard.is(truth ? Kind::kAnd : Kind::kOr)) return Impose(guard.args[0], truth) && Impose(guard.args[1], truth);
    if (guard.is(Kind::kAnd) || guard.is(Kind::kOr)) {
      return (IsPossible(guard.args[0], truth) || IsPossible(guard.args[1], truth)) && ImposeOpaque(guard, truth);
    }
    if (!guard.is(Kind::kCall)) return ImposeOpaque(guard, truth);
    if (const Relation* relation = FindRelation(guard.name)) return ImposeRelation(guard, *relation, truth);
    if (guard.calls("is_float") || guard.calls("is_int")) {
      const DTypeSet dtypes = DTypesWhere(guard.calls("is_float") ? IsFloating : IsInteger);
      return Restrict(guard, guard.args[0], {.dtypes = truth ? dtypes : ~dtypes});
    }
    // Each item is compared with each, so a long list is left alone.
    constexpr size_t kLongestList = 100;
    const Value list = guard.calls("in") ? LiteralOf(guard.args[1]) : Value();
    if (!list.has_items() || list.items().size() > kLongestList || (!truth && !IsExact(guard.args[1].type))) {
      return ImposeOpaque(guard, truth);
    }
    const std::span<const Value> items = list.items();
    return Restrict(guard, guard.args[0], truth ? Domain::Of(items) : Domain{.none_of = {items.begin(), items.end()}});
  }

  const checked::Rule& rule_;
  std::vector<TermId> variables_;
  std::vector<Value> literals_;  // By variable: the value of a let that is constant.
  Model& model_;
  GuardResult result_;
  int trials_ = 0;
};

}  // namespace

GuardResult ImposeGuards(const checked::Rule& rule, std::vector<TermId> variables, Model& model) {
  return Guards(rule, std::move(variables), model).Run();
}

}  // namespace graft::compiler
