#include "compiler/check/test_block.h"

#include <algorithm>

#include "compiler/check/dtypes.h"
#include "compiler/check/literal.h"
#include "compiler/check/statement.h"
#include "schema/constant.h"
#include "schema/spelling/spelling.h"

namespace graft::compiler {
namespace {

using checked::Variable;
using Statement = syntax::Statement;

Variable& DeclareInput(Context& context, const syntax::TypedName& declared) {
  const auto id =
      context.AddVariable(Variable::Origin::kTestInput, declared.name.text, declared.name.span, {Type::kTensor});
  context.Admit(declared.name.span);
  Declare(context, declared.name, id);
  Variable& variable = context.rule.variables[id];
  if (const std::optional<DType> dtype = DTypeNamed(declared.dtype.text)) {
    variable.dtype = *dtype;
    variable.dtypes = Only(*dtype);
  } else {
    std::vector<std::string_view> names;
    for (const DTypeInfo& info : AllDTypes()) names.push_back(info.name);
    const std::string_view meant = DTypeMeantBy(declared.dtype.text);
    context.Error(
        declared.dtype.span, "unknown dtype '", declared.dtype.text, "'",
        meant.empty() ? DidYouMean(declared.dtype.text, names) : absl::StrCat("; did you mean '", meant, "'?"));
  }
  variable.shape = Value::UnrankedShape();
  if (declared.dims) {
    std::vector<Value> dims;
    for (const syntax::Expr& dim : *declared.dims)
      dims.push_back(CheckLiteral(context, dim).value_or(checked::Expr{}).literal);
    variable.shape = Value::Shape(context.arena.CopyArray<Value>(dims));
  }
  return variable;
}

// The elements may be nested as the shape is, or be one flat list, or be one value that fills it.
void SetConstant(Context& context, Variable& variable, const syntax::Expr& syntax) {
  std::optional<checked::Expr> literal = CheckLiteral(context, syntax);
  if (!literal) literal = context.Error(syntax.span, "a const's value is a literal; use 'let' for an op");
  RejectUnknowns(context, *literal);
  if (literal->type.failed() || variable.dtype == DType::kInvalid) return;
  const Constant* elements = MakeConstant(literal->literal, variable.dtype, context.arena);
  if (elements == nullptr) {
    context.Error(syntax.span, Holding(literal->literal) == 0
                                   ? "the rows of a constant must have equal lengths"
                                   : absl::StrCat(InfoOf(variable.dtype).name, " cannot hold this value"));
    return;
  }
  variable.constant = elements;
  if (!variable.shape.has_items()) return;
  std::vector<int64_t> dims;
  int64_t count = 1;
  for (const Value dim : variable.shape.items()) {
    if (!dim.known() || __builtin_mul_overflow(count, dim.integer(), &count)) {
      context.Error(variable.span, dim.known() ? "this shape is too large" : "a const's shape cannot have a '?'");
      return;
    }
    dims.push_back(dim.integer());
  }
  const bool flat = elements->dims.size() == 1 && elements->dims[0] == count;
  if (!elements->dims.empty() && !flat && !std::ranges::equal(dims, elements->dims)) {
    context.Error(syntax.span, "these ", elements->num_elements(), " elements do not have the shape ",
                  ToString(variable.shape));
    return;
  }
  Constant shaped = count == 0 ? Constant{variable.dtype} : *elements;
  shaped.dims = context.arena.CopyArray<int64_t>(dims);
  variable.constant = context.arena.New(shaped);
}

// A function's body sees its parameters, and the consts and functions before it.
std::optional<checked::Rule> CheckFunction(Unit& unit, Context& test, const Statement& statement) {
  const syntax::Name& name = statement.declared.name;
  checked::Rule function{.name = name.text, .span = statement.span, .name_span = name.span};
  Context context(unit, test.reporter, function);
  context.functions = test.functions;
  for (const syntax::TypedName& parameter : statement.parameters) DeclareInput(context, parameter);
  for (const Variable& outer : test.rule.variables) {
    if (outer.constant == nullptr || !test.Admit(name.span)) continue;
    const auto id = static_cast<checked::VariableId>(function.variables.size());
    if (context.scope->entries.try_emplace(outer.name, Scope::Entry{id}).second) function.variables.push_back(outer);
  }
  CheckResults(context, statement.value);
  if (!context.failed()) InferBuildDTypes(context);
  if (std::ranges::count(test.functions, name.text) != 0 || test.definitions.FindOp(name.text) != nullptr) {
    context.Error(name.span, "'", name.text, "' is already defined");
  }
  test.functions.push_back(name.text);
  if (context.failed()) return std::nullopt;
  return function;
}

}  // namespace

std::optional<checked::Test> CheckTest(Unit& unit, Reporter& reporter, const syntax::Test& syntax) {
  checked::Test test{.name = syntax.name.text, .span = syntax.span, .name_span = syntax.name.span};
  test.graphs.name = test.name;
  test.graphs.name_span = test.name_span;
  Context context(unit, reporter, test.graphs);
  for (const Statement& statement : syntax.statements) {
    if (!context.Admit(statement.span)) break;
    if (statement.kind == Statement::Kind::kLet) {
      CheckLet(context, statement.declared.name, statement.value);
    } else if (statement.kind != Statement::Kind::kFunction) {
      Variable& variable = DeclareInput(context, statement.declared);
      if (statement.kind == Statement::Kind::kConst) SetConstant(context, variable, statement.value);
    } else if (std::optional<checked::Rule> function = CheckFunction(unit, context, statement)) {
      test.functions.push_back(*std::move(function));
    } else {
      context.Fail(statement.span);
    }
  }
  CheckResults(context, syntax.before);
  test.num_before = test.graphs.results.size();
  if (test.num_before == 0) context.Error(syntax.before.span, "a test needs a graph to start from");
  test.unchanged = syntax.after.kind == syntax::Expr::Kind::kWord && syntax.after.name.text == "unchanged";
  if (!test.unchanged) CheckResults(context, syntax.after);
  if (!context.failed()) InferBuildDTypes(context);
  if (context.failed()) return std::nullopt;
  return test;
}

}  // namespace graft::compiler
