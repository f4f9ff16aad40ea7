#include "compiler/backend/build_tree.h"

#include <algorithm>
#include <span>
#include <tuple>

namespace graft::compiler {
namespace {

using program::DecisionTree;
using program::Expr;
using program::Step;
using TestKind = DecisionTree::Test::Kind;

// Alternatives at several places multiply a rule's paths. Past this many for each root op, its own steps take over.
constexpr size_t kMaxPathsPerRoot = 16;

// Something that holds wherever a rule matches.
struct Condition {
  TestKind kind;
  int node = 0;
  int input = 0;
  std::string_view attr;
  std::vector<int64_t> keys;
  Value literal;
};

bool IsKeyable(Value value) {
  if (value.is(Value::Type::kList)) return std::ranges::all_of(value.items(), IsKeyable);
  // Not -1, which also matches the unknown dimension of a shape.
  return value.is(Value::Type::kBool) || value.is(Value::Type::kString) || value.is(Value::Type::kDType) ||
         (value.is(Value::Type::kInt) && value.integer() != -1);
}

class ConditionFinder {
 public:
  explicit ConditionFinder(const program::Rule& rule)
      : definitions_(rule.slot_names.size()), nodes_(rule.slot_names.size(), -1) {
    nodes_[program::kRootSlot] = 0;
    for (const Step& step : rule.steps) {
      if (conditions_.size() == program::kMaxTreeDepth) break;
      if (step.kind == Step::Kind::kLet) definitions_[step.slot] = &step.exprs.front();
      if (step.kind == Step::Kind::kMatch && step.only_if == program::kNoSlot && !step.ops.empty()) AddMatch(step);
      if (step.kind == Step::Kind::kRequire) AddRequirement(step.exprs.front());
    }
  }

  std::span<const Condition> conditions() const { return conditions_; }

 private:
  // The number in the walk of the node that `expr` reads from, or -1.
  int Subject(const Expr& expr) const {
    return expr.args[0].kind == Expr::Kind::kSlot ? nodes_[expr.args[0].index] : -1;
  }

  void AddMatch(const Step& step) {
    std::vector<int64_t> keys(step.ops.begin(), step.ops.end());
    if (step.slot == program::kRootSlot) {
      conditions_.push_back({.kind = TestKind::kRootOp, .keys = std::move(keys)});
      return;
    }
    const Expr* edge = definitions_[step.slot];
    if (edge == nullptr || edge->index < 0 || paths_ * keys.size() > kMaxPathsPerRoot) return;
    const bool is_operand = edge->kind == Expr::Kind::kOperand;
    if ((!is_operand && edge->kind != Expr::Kind::kInput) || Subject(*edge) < 0) return;
    paths_ *= keys.size();
    nodes_[step.slot] = num_nodes_++;
    conditions_.push_back({.kind = is_operand ? TestKind::kOperandOp : TestKind::kInputOp,
                           .node = Subject(*edge),
                           .input = is_operand ? 0 : edge->index,
                           .keys = std::move(keys)});
  }

  void AddRequirement(const Expr& test) {
    if (test.kind != Expr::Kind::kCall || test.name != "$same") return;
    const Expr& attr = test.args[0];
    const Expr& literal = test.args[1];
    if (attr.kind != Expr::Kind::kAttr || Subject(attr) < 0) return;
    if (literal.kind != Expr::Kind::kLiteral || !IsKeyable(literal.literal)) return;
    conditions_.push_back({.kind = TestKind::kAttr,
                           .node = Subject(attr),
                           .attr = attr.name,
                           .keys = {program::AttrKey(literal.literal)},
                           .literal = literal.literal});
  }

  std::vector<const Expr*> definitions_;  // By slot.
  std::vector<int> nodes_;                // By slot.
  std::vector<Condition> conditions_;
  int num_nodes_ = 1;
  size_t paths_ = 1;
};

void Insert(DecisionTree& tree, std::span<const Condition> conditions, int rule) {
  if (conditions.empty()) {
    tree.rules.push_back(rule);
    return;
  }
  const Condition& condition = conditions.front();
  auto test = std::ranges::find_if(tree.tests, [&](const DecisionTree::Test& other) {
    return std::tie(other.kind, other.node, other.input, other.attr) ==
           std::tie(condition.kind, condition.node, condition.input, condition.attr);
  });
  if (test == tree.tests.end()) {
    test = tree.tests.insert(test, {condition.kind, condition.node, condition.input, std::string(condition.attr)});
  }
  for (const int64_t key : condition.keys) {
    auto branch = std::ranges::lower_bound(test->cases, key, {}, &DecisionTree::Case::key);
    if (branch == test->cases.end() || branch->key != key) {
      branch = test->cases.insert(branch, {key, condition.kind == TestKind::kAttr ? ToString(condition.literal) : ""});
    }
    Insert(branch->subtree, conditions.subspan(1), rule);
  }
}

}  // namespace

DecisionTree BuildTree(const program::Program& program) {
  DecisionTree tree;
  for (int rule = 0; rule < std::ssize(program.rules); ++rule)
    Insert(tree, ConditionFinder(program.rules[rule]).conditions(), rule);
  return tree;
}

}  // namespace graft::compiler
