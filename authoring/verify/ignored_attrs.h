// The attrs that a rule drops with `ignore`. Only a graph that sets one can show whether that is right.
#pragma once

#include <set>
#include <string_view>

#include "compiler/checked.h"
#include "runtime/graph/graph.h"

namespace graft::verify {

struct IgnoredAttr {
  compiler::checked::PatternId pattern;
  std::string_view name;  // Points into the rule.

  friend auto operator<=>(const IgnoredAttr&, const IgnoredAttr&) = default;
};

// All of them, but for the annotations that start with an underscore, which no kernel's OpDef has.
std::set<IgnoredAttr> IgnoredAttrs(const compiler::checked::Rule& rule);

// Those that are not at their defaults where the rule matches at `root`. Operands of one node are not told apart.
std::set<IgnoredAttr> UnusualAttrs(const compiler::checked::Rule& rule, const Graph& graph, NodeId root);

}  // namespace graft::verify
