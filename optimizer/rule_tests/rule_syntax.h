// Prints part of a graph as a rule or a test would spell it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/graph/module.h"

namespace graft {

// The lines of an expression for the tensors: a `fn` for each function that they use, a `let` for each node that is
// shared or long, and then the tensor, or a tuple of them. Placeholders and arguments go by their names. Inferred and
// default attrs, hints and control edges are left out.
std::vector<std::string> ToRuleSyntax(const Module& module, const Graph& graph, std::span<const Tensor> tensors);

}  // namespace graft
