// Looks for a graph that rules match.
#pragma once

#include <optional>
#include <string>

#include "compiler/checked.h"

namespace graft::compiler {

struct Contradiction {
  Span span;
  bool in_guard = false;
};

// Where the rule contradicts itself, if it is proven that no graph matches its pattern and guards.
std::optional<Contradiction> ProveUnmatchable(const checked::Rule& rule);

// A graph, in rule syntax, whose root both rules match. Nothing unless one is sure to exist.
std::optional<std::string> FindCommonGraph(const checked::Rule& first, const checked::Rule& second);

}  // namespace graft::compiler
