// The ops that run functions of the library as part of their own graph: calls, branches and loops.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "schema/op_ids.h"
#include "schema/op_table.h"

namespace graft {

struct FunctionalOp {
  enum Form : uint8_t { kCall, kIf, kCase, kWhile };

  constexpr OpId op(bool is_stateful) const { return is_stateful ? stateful : stateless; }
  constexpr bool branches() const { return form == kIf || form == kCase; }
  // The inputs from here on are the functions' arguments.
  constexpr int first_argument() const { return branches() ? 1 : 0; }
  // Each names a function, or a list of them.
  constexpr std::span<const std::string_view> callee_attrs() const {
    return {attrs.data(), attrs[1].empty() ? 1U : 2U};
  }

  Form form;
  OpId stateful;
  OpId stateless;
  std::array<std::string_view, 2> attrs;
};

// By Form.
inline constexpr FunctionalOp kFunctionalOps[] = {
    {FunctionalOp::kCall, op::kStatefulPartitionedCall, op::kPartitionedCall, {"f"}},
    {FunctionalOp::kIf, op::kIf, op::kStatelessIf, {"then_branch", "else_branch"}},
    {FunctionalOp::kCase, op::kCase, op::kStatelessCase, {"branches"}},
    {FunctionalOp::kWhile, op::kWhile, op::kStatelessWhile, {"body", "cond"}},
};
inline constexpr const FunctionalOp& kCallOp = kFunctionalOps[FunctionalOp::kCall];

// Null for any other op, also for a function that is used as one.
constexpr const FunctionalOp* FindFunctionalOp(OpId op) {
  for (const FunctionalOp& row : kFunctionalOps) {
    if (op == row.stateful || op == row.stateless) return &row;
  }
  return nullptr;
}

}  // namespace graft
