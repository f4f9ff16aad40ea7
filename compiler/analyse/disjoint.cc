#include "compiler/analyse/disjoint.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "compiler/analyse/terms.h"
#include "schema/constant.h"

namespace graft::compiler {
namespace {

using checked::kNone;
using checked::Pattern;
using checked::PatternId;
using checked::Rule;

bool Disjoint(const Rule& first, PatternId a, const Rule& second, PatternId b) {
  if (a == kNone || b == kNone) return false;
  const Pattern& x = first.patterns[a];
  const Pattern& y = second.patterns[b];
  if (x.literal.known() && y.literal.known()) {
    return (x.kind == y.kind || (!x.literal.has_items() && !y.literal.has_items())) &&
           !EqualLiterals(x.literal, y.literal);
  }
  if (x.ops.empty() || y.ops.empty() || x.optional || y.optional) return false;
  if (std::ranges::find_first_of(x.ops, y.ops) == x.ops.end()) return true;
  const auto differ = [&](PatternId of_x, PatternId of_y) { return Disjoint(first, of_x, second, of_y); };
  if (std::ranges::any_of(x.attrs, [&](const auto& attr) { return differ(attr.pattern, y.attr(attr.name)); })) {
    return true;
  }
  const bool swaps = first.Operands(x) || second.Operands(y);
  return std::ranges::any_of(x.inputs,
                             [&](const Pattern::Argument& input) {
                               return input.index != kNone && differ(input.pattern, y.input(input.index));
                             }) &&
         (!swaps || differ(x.input(0), y.input(1)) || differ(x.input(1), y.input(0)));
}

// Agrees with EqualLiterals.
size_t HashLiteral(Value literal) {
  if (literal.is_number()) return absl::HashOf(RoundTo(DType::kFloat, literal.number()));
  if (!literal.has_items()) return HashValue(literal);
  size_t hash = 0;
  for (const Value item : literal.items()) hash = absl::HashOf(hash, HashLiteral(item));
  return hash;
}

void AddLiterals(const Rule& rule, const Pattern& pattern, size_t path, Outline& outline) {
  if (pattern.literal.known()) {
    outline.literal_paths += absl::HashOf(path, pattern.kind);
    outline.literals += absl::HashOf(path, HashLiteral(pattern.literal));
  }
  if (pattern.optional) return;
  for (const Pattern::Argument& attr : pattern.attrs) {
    AddLiterals(rule, rule.patterns[attr.pattern], absl::HashOf(path, attr.name), outline);
  }
  if (rule.Operands(pattern)) return;
  for (const Pattern::Argument& input : pattern.inputs) {
    if (input.index != kNone) AddLiterals(rule, rule.patterns[input.pattern], absl::HashOf(path, input.index), outline);
  }
}

}  // namespace

Outline Outliner::Of(const Rule& rule) {
  Outline outline{};
  Add(rule, 0, 1, outline);
  AddLiterals(rule, rule.root(), 0, outline);
  return outline;
}

void Outliner::Add(const Rule& rule, PatternId id, size_t place, Outline& outline) {
  if (place >= outline.places.size()) return;
  const Pattern* node = id == kNone ? nullptr : &rule.patterns[id];
  if (node == nullptr || node->ops.empty() || node->optional) {
    for (size_t width = 1; place < outline.places.size(); place *= 2, width *= 2) {
      std::fill_n(&outline.places[place], width, ~uint64_t{0});
    }
    return;
  }
  for (const OpSchema* op : node->ops) {
    outline.places[place] |= bits_.try_emplace(op, uint64_t{1} << (bits_.size() % 64)).first->second;
  }
  const bool swaps = rule.Operands(*node).has_value();
  for (const int side : {0, 1}) {
    Add(rule, node->input(side), 2 * place + side, outline);
    if (swaps) Add(rule, node->input(1 - side), 2 * place + side, outline);
  }
}

bool PlainlyDisjoint(const Rule& first, const Rule& second) { return Disjoint(first, 0, second, 0); }

}  // namespace graft::compiler
