#include "runtime/analysis/shapes/calls.h"

#include <algorithm>
#include <vector>

#include "schema/function_attrs.h"
#include "schema/functional_ops.h"

namespace graft {
namespace {

constexpr int kMaxCallDepth = 32;
constexpr int kMaxLoopRounds = 6;

// Empty if the budget is spent.
std::vector<TensorInfo> SolveResults(SolverContext& context, const Function& function,
                                     std::span<const TensorInfo> arguments) {
  context.call_budget -= function.body.id_limit();
  if (context.call_budget < 0 || context.call_depth >= kMaxCallDepth) return {};
  Solver solver(context, function.body);
  for (size_t i = 0; i < arguments.size(); ++i) solver.Bind(function.arguments[i], arguments[i]);
  std::vector<TensorInfo> results;
  results.reserve(function.results.size());
  ++context.call_depth;
  for (const NodeId result : function.results) results.push_back(solver.InfoOf(function.body.input(result, 0)));
  --context.call_depth;
  return results;
}

// Weakens `general` to cover `other`, and says whether it already did.
bool Absorb(std::span<TensorInfo> general, std::span<const TensorInfo> other, Arena& arena) {
  bool covered = true;
  for (size_t i = 0; i < general.size(); ++i) {
    if (Covers(general[i], other[i])) continue;
    general[i] = Join(general[i], other[i], arena);
    covered = false;
  }
  return covered;
}

std::vector<TensorInfo> SolveLoop(SolverContext& context, const Function& body, std::vector<TensorInfo> invariants) {
  for (int round = 0; round < kMaxLoopRounds; ++round) {
    const std::vector<TensorInfo> results = SolveResults(context, body, invariants);
    if (results.size() != invariants.size()) break;
    if (Absorb(invariants, results, context.arena)) return invariants;
  }
  return {};
}

std::vector<TensorInfo> SolveBranches(SolverContext& context, const Call& call, std::span<const TensorInfo> arguments) {
  std::vector<TensorInfo> joined = SolveResults(context, *call.callees[0], arguments);
  for (const Function* branch : std::span(call.callees).subspan(1)) {
    const std::vector<TensorInfo> results = SolveResults(context, *branch, arguments);
    if (results.size() != joined.size()) return {};
    Absorb(joined, results, context.arena);
  }
  return joined;
}

}  // namespace

Call DescribeCall(const Module& module, const Kind& kind) {
  if (!kind.regular) return {};
  Call call;
  const auto add = [&](Value func) {
    call.callees.push_back(func.is(Value::Type::kFunc) ? module.FindFunction(func.func().name) : nullptr);
  };
  if (const FunctionalOp* op = FindFunctionalOp(kind.op)) {
    call.first_argument = op->first_argument();
    call.loops = op->form == FunctionalOp::kWhile;
    for (const std::string_view name : op->callee_attrs()) {
      const Value funcs = kind.attr(name);
      std::ranges::for_each(funcs.is(Value::Type::kList) ? funcs.items() : std::span(&funcs, 1), add);
    }
  } else {
    call.callees.push_back(module.FindFunction(kind.schema->name));
  }
  const auto fits = [&](const Function* callee) {
    return callee != nullptr && std::ssize(callee->arguments) == kind.num_inputs - call.first_argument &&
           FindFunctionAttr(callee->attrs, FunctionAttr::kInterface) == nullptr;
  };
  return std::ranges::all_of(call.callees, fits) ? call : Call();
}

std::span<TensorInfo> InferCall(SolverContext& context, const Kind& kind, std::span<const TensorInfo* const> inputs) {
  const Call call = DescribeCall(context.module, kind);
  if (call.callees.empty() || std::ssize(inputs) != kind.num_inputs) return {};
  std::vector<TensorInfo> arguments;
  for (const TensorInfo* input : inputs.subspan(call.first_argument)) arguments.push_back(*input);
  const std::vector<TensorInfo> results =
      call.loops ? SolveLoop(context, *call.callees[0], std::move(arguments)) : SolveBranches(context, call, arguments);
  if (std::ssize(results) != kind.num_outputs) return {};
  return context.arena.CopyArray<TensorInfo>(results);
}

}  // namespace graft
