// Turns checked rules into the steps that both back ends run.
#pragma once

#include <span>
#include <vector>

#include "compiler/unit.h"
#include "runtime/program/program.h"

namespace graft::compiler {

// The program of the unit's rules, which are tried in the given order. It has no decision tree yet.
program::Program Lower(const Unit& unit, std::span<const int> order);

// The steps that build a test's graphs, or the body of one of its functions.
struct LoweredGraph {
  program::Program program;  // It has no rules: only the ops and externs that the steps refer to.
  std::vector<program::Step> steps;
  std::vector<program::Expr> results;
  // The first slots are for the kTestInput variables, in order, and the caller sets them.
  int num_slots = 0;
};

LoweredGraph LowerGraph(const Unit& unit, const checked::Rule& graph);

}  // namespace graft::compiler
