#include "authoring/verify/ignored_attrs.h"

#include <algorithm>
#include <vector>

namespace graft::verify {
namespace {

using compiler::checked::Pattern;

bool MayMatch(const Pattern& pattern, const OpSchema* op) {
  return op != nullptr && (pattern.ops.empty() || std::ranges::count(pattern.ops, op->name, &OpSchema::name) != 0);
}

}  // namespace

std::set<IgnoredAttr> IgnoredAttrs(const compiler::checked::Rule& rule) {
  std::set<IgnoredAttr> attrs;
  for (int id = 0; id < std::ssize(rule.patterns); ++id) {
    for (const std::string_view name : rule.patterns[id].ignored) {
      if (!name.starts_with('_')) attrs.insert({id, name});
    }
  }
  return attrs;
}

std::set<IgnoredAttr> UnusualAttrs(const compiler::checked::Rule& rule, const Graph& graph, NodeId root) {
  std::set<IgnoredAttr> unusual;
  const std::set<NodeId> roots = {root};
  // By pattern: the nodes that its children may match.
  std::vector<std::set<NodeId>> below(rule.patterns.size());
  for (int id = 0; id < std::ssize(rule.patterns); ++id) {
    const Pattern& pattern = rule.patterns[id];
    for (const NodeId node : pattern.parent == compiler::checked::kNone ? roots : below[pattern.parent]) {
      if (!pattern.is(Pattern::Kind::kNode) || pattern.optional) below[id].insert(node);
      const Kind& kind = graph.kind(node);
      if (!pattern.is(Pattern::Kind::kNode) || !MayMatch(pattern, kind.schema)) continue;
      for (const Tensor input : graph.inputs(node)) below[id].insert(input.node);
      for (const std::string_view name : pattern.ignored) {
        const int index = kind.schema->FindAttr(name);
        if (index >= 0 && !Identical(kind.attr(name), kind.schema->attrs[index].default_value))
          unusual.insert({id, name});
      }
    }
  }
  return unusual;
}

}  // namespace graft::verify
