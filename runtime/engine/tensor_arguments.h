// For built-in functions: tells what sort of tensor an argument is, and names it in a reason.
#pragma once

#include <string>

#include "fmt/format.h"
#include "runtime/engine/draft.h"
#include "runtime/engine/matcher.h"

namespace graft::fn {

inline bool IsInGraph(Value value) { return IsTensor(value) && !IsDraft(value.node()); }

inline std::string Describe(Matcher& m, Value tensor) {
  return IsInGraph(tensor) ? fmt::format("'{}'", m.graph().PeekName(tensor.node())) : "the new tensor";
}

}  // namespace graft::fn
