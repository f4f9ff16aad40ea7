#include "compiler/analyse/terms.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/definitions.h"
#include "schema/constant.h"

namespace graft::compiler {
namespace {

using checked::kNone;

bool Contains(std::span<const Value> values, Value wanted) {
  return std::ranges::any_of(values, [&](Value value) { return EqualLiterals(value, wanted); });
}

bool HasOp(const Ops& ops, std::string_view name) { return std::ranges::count(ops, name, &OpSchema::name) != 0; }

// Literals are rounded to a constant's dtype, so two that differ may yet match the same one.
bool MatchAlike(Value a, Value b, Goal goal) {
  if (!a.is_number() || !b.is_number()) {
    if (!a.has_items() || !b.has_items())
      return a.has_items() == b.has_items() && (goal == Goal::kProof || Identical(a, b));
    return std::ranges::equal(a.items(), b.items(), [&](Value x, Value y) { return MatchAlike(x, y, goal); });
  }
  const auto alike = [&](DType type) {
    return Identical(Value::Float(RoundTo(type, a.number())), Value::Float(RoundTo(type, b.number())));
  };
  return alike(DType::kDouble) ||
         (goal == Goal::kProof && (a.number() == b.number() || alike(DType::kHalf) || alike(DType::kBfloat16)));
}

bool FillsAlike(Value literal, Value element, Goal goal) {
  if (!literal.has_items()) return MatchAlike(literal, element, goal);
  return std::ranges::all_of(literal.items(), [&](Value item) { return FillsAlike(item, element, goal); });
}

}  // namespace

bool EqualLiterals(Value a, Value b) {
  if (a.is(Value::Type::kInt) && b.is(Value::Type::kInt)) return a.integer() == b.integer();
  if (a.is_number() && b.is_number()) {
    return RoundTo(DType::kFloat, a.number()) == RoundTo(DType::kFloat, b.number()) || Identical(a, b);
  }
  if (a.has_items() && b.has_items()) return std::ranges::equal(a.items(), b.items(), EqualLiterals);
  return Identical(a, b);
}

Domain Domain::Of(std::span<const Value> values) { return {.one_of = std::vector(values.begin(), values.end())}; }

bool Domain::Intersect(const Domain& other) {
  dtypes &= other.dtypes;
  none_of.insert(none_of.end(), other.none_of.begin(), other.none_of.end());
  if (other.low.value > low.value || (other.low.value == low.value && other.low.strict)) low = other.low;
  if (other.high.value < high.value || (other.high.value == high.value && other.high.strict)) high = other.high;
  if (!one_of) one_of = other.one_of;
  if (!one_of && low.value == high.value && Contains(none_of, Value::Float(low.value))) return false;
  if (!one_of) {
    DTypeSet left = dtypes;
    for (const Value value : none_of) left &= value.is(Value::Type::kDType) ? ~Only(value.dtype()) : kAllDTypes;
    return left != 0 && (low.value < high.value || (low.value == high.value && !low.strict && !high.strict));
  }
  std::erase_if(*one_of, [&](Value value) {
    if (value.is(Value::Type::kDType) && (dtypes & Only(value.dtype())) == 0) return true;
    if (value.is_number() &&
        (value.number() < low.value || value.number() > high.value || (low.strict && value.number() == low.value) ||
         (high.strict && value.number() == high.value))) {
      return true;
    }
    return Contains(none_of, value) || (other.one_of && !Contains(*other.one_of, value));
  });
  return !one_of->empty();
}

TermId Terms::Add(Term term) {
  terms_.push_back(std::move(term));
  return leaders_.emplace_back(static_cast<TermId>(leaders_.size()));
}

TermId Terms::Find(TermId id) const {
  while (leaders_[id] != id) id = leaders_[id];
  return id;
}

TermId Terms::Input(TermId id, int index) {
  const auto [entry, added] = terms_[Find(id)].inputs.try_emplace(index);
  return added ? entry->second = Add() : entry->second;
}

TermId Terms::Attr(TermId id, const std::string& name) {
  const auto [entry, added] = terms_[Find(id)].attrs.try_emplace(name);
  return added ? entry->second = Add() : entry->second;
}

TermId Terms::DType(TermId id) {
  TermId& dtype = terms_[Find(id)].dtype;
  return dtype == kNone ? dtype = Add() : dtype;
}

bool Terms::MergeNodes(Term& into, const Term& from) const {
  if (!from.ops.empty()) {
    if (into.ops.empty()) {
      into.ops = from.ops;
      into.output = from.output;
    }
    std::erase_if(into.ops, [&](const OpSchema* op) { return std::ranges::count(from.ops, op) == 0; });
    if (into.ops.empty() || (goal_ == Goal::kExample && into.output != from.output)) return false;
  }
  if (from.constant.known() && into.constant.known()) {
    const bool alike = from.splat   ? FillsAlike(into.constant, from.constant, goal_)
                       : into.splat ? FillsAlike(from.constant, into.constant, goal_)
                                    : MatchAlike(into.constant, from.constant, goal_);
    if (!alike) return false;
  }
  if (from.constant.known() && (!into.constant.known() || into.splat)) {
    into.constant = from.constant;
    into.splat = from.splat;
  }
  // A literal also matches an Identity of a constant.
  return !into.constant.known() || into.ops.empty() || HasOp(into.ops, "Const") ||
         (goal_ == Goal::kProof && HasOp(into.ops, "Identity"));
}

bool Terms::Merge(TermId a, TermId b) {
  for (std::vector<std::pair<TermId, TermId>> pending = {{a, b}}; !pending.empty();) {
    const TermId x = Find(pending.back().first);
    const TermId y = Find(pending.back().second);
    pending.pop_back();
    if (x == y) continue;
    Term& into = terms_[std::min(x, y)];
    const Term& from = terms_[std::max(x, y)];
    leaders_[std::max(x, y)] = std::min(x, y);
    if (!into.domain.Intersect(from.domain) || !MergeNodes(into, from)) return false;
    if (!into.length) into.length = from.length;
    if (from.length && into.length != from.length) return false;
    if (into.dtype == kNone) into.dtype = from.dtype;
    if (from.dtype != kNone) pending.emplace_back(into.dtype, from.dtype);
    for (const auto& [index, part] : from.inputs)
      pending.emplace_back(into.inputs.try_emplace(index, part).first->second, part);
    for (const auto& [name, part] : from.attrs)
      pending.emplace_back(into.attrs.try_emplace(name, part).first->second, part);
  }
  return true;
}

bool Terms::HasCycle(TermId root) const {
  // Removes terms that nothing left takes as an input. What cannot be removed is on a cycle, or under one.
  const auto inputs_of = [&](TermId id) {
    std::vector<TermId> inputs;
    const Term& term = terms_[id];
    if (goal_ == Goal::kProof && (HasOp(term.ops, "NextIteration") || HasOp(term.ops, "RefNextIteration")))
      return inputs;
    for (const auto& [index, input] : term.inputs) inputs.push_back(Find(input));
    return inputs;
  };
  std::vector<int> consumers(terms_.size());
  std::vector<TermId> reached = {Find(root)};
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const TermId input : inputs_of(reached[i])) {
      if (input == reached[0]) return true;
      if (consumers[input]++ == 0) reached.push_back(input);
    }
  }
  std::vector<TermId> removed = {reached[0]};
  for (size_t i = 0; i < removed.size(); ++i) {
    for (const TermId input : inputs_of(removed[i])) {
      if (--consumers[input] == 0) removed.push_back(input);
    }
  }
  return removed.size() != reached.size();
}

std::string Terms::Print(TermId root) const {
  int budget = 100;
  std::map<TermId, size_t> leaves;
  const std::function<std::string(TermId)> print = [&](TermId id) -> std::string {
    const Term& term = (*this)[id];
    if (--budget < 0) return "_";
    if (term.constant.known()) return ToString(term.constant);
    if (term.ops.empty() && !term.length) {
      constexpr std::string_view kLetters = "xyzuvw";
      const size_t number = leaves.try_emplace(Find(id), leaves.size()).first->second;
      return number < kLetters.size() ? std::string(1, kLetters[number]) : absl::StrCat("x", number);
    }
    std::vector<std::string> parts;
    const size_t count = term.ops.empty() ? term.length.value_or(0) : term.ops[0]->inputs.size();
    for (int i = 0; std::cmp_less(i, count) || term.inputs.lower_bound(i) != term.inputs.end(); ++i) {
      const auto input = term.inputs.find(i);
      parts.push_back(input == term.inputs.end() ? "_" : print(input->second));
    }
    if (term.ops.empty()) return absl::StrCat("[", absl::StrJoin(parts, ", "), "]");
    for (const auto& [name, attr] : term.attrs) {
      const std::optional<std::vector<Value>>& values = (*this)[attr].domain.one_of;
      if (values && values->size() == 1) parts.push_back(absl::StrCat(name, " = ", ToString(values->front())));
    }
    return absl::StrCat(Spell({term.ops[0]}), "(", absl::StrJoin(parts, ", "), ")", term.output.empty() ? "" : ".",
                        term.output);
  };
  return print(root);
}

}  // namespace graft::compiler
