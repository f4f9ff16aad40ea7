#include "compiler/analyse/order.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"

namespace graft::compiler {
namespace {

using checked::kNone;
using checked::Pattern;
using checked::PatternId;
using checked::Rule;
using Kind = Pattern::Kind;

// Commutative and optional ops make the search exponential, so it is cut short.
constexpr int kMaxSteps = 2000;

bool Covers(const Ops& general, const Ops& specific) {
  return general.empty() || (!specific.empty() && std::ranges::all_of(specific, [&](const OpSchema* op) {
           return std::ranges::count(general, op) != 0;
         }));
}

bool IsFilledWith(Value literal, Value element) {
  if (!literal.has_items()) return Identical(literal, element);
  return std::ranges::all_of(literal.items(), [&](Value item) { return IsFilledWith(item, element); });
}

// Matches one pattern against another. kNone stands for a part that is left out.
class Subsumption {
 public:
  Subsumption(const Rule& general, const Rule& specific) : general_(general), specific_(specific) {}

  bool Holds(PatternId g, PatternId s) {
    if (g == kNone) return true;
    if (++steps_ > kMaxSteps) return false;
    const Pattern& general = general_.patterns[g];
    if (!BindAll(general, s)) return false;
    if (general.is(Kind::kAny)) return true;
    if (general.optional) {
      return Attempt([&] { return s != kNone && HoldsForNodes(g, s); }) ||
             (s != kNone && specific_.patterns[s].optional ? false : Holds(general.input(0), s));
    }
    if (s == kNone) return general.is(Kind::kEach) && Holds(general.items[0], kNone);
    const Pattern& specific = specific_.patterns[s];
    switch (general.kind) {
      case Kind::kLiteral:
        return specific.is(Kind::kLiteral) && Identical(general.literal, specific.literal);
      case Kind::kSplat:
        return (specific.is(Kind::kLiteral) || specific.is(Kind::kSplat)) &&
               IsFilledWith(specific.literal, general.literal);
      case Kind::kNode:
        return HoldsForNodes(g, s) && (!specific.optional || Holds(g, specific.input(0)));
      case Kind::kEach:
        return (specific.is(Kind::kEach) || specific.is(Kind::kList)) && HoldsForEach(g, specific);
      default:
        return specific.is(Kind::kList) && HoldsForLists(general, specific);
    }
  }

  std::vector<std::pair<PatternId, PatternId>> nodes;

 private:
  bool Attempt(absl::FunctionRef<bool()> attempt) {
    const size_t num_bound = bound_.size();
    const size_t num_nodes = nodes.size();
    if (attempt()) return true;
    bound_.resize(num_bound);
    nodes.resize(num_nodes);
    return false;
  }

  // A variable that recurs in the general pattern must meet one variable of the specific one each time.
  bool BindAll(const Pattern& general, PatternId s) {
    for (const Pattern::Binding& binding : general.bindings) {
      const checked::Variable& variable = general_.variables[binding.variable];
      if (variable.occurrences < 2) continue;
      const auto met = s == kNone ? kNone : specific_.patterns[s].variable();
      if (met == kNone || specific_.variables[met].each_depth > variable.each_depth) return false;
      const auto earlier = std::ranges::find(bound_, binding.variable, &std::pair<int, int>::first);
      if (earlier == bound_.end()) {
        bound_.emplace_back(binding.variable, met);
      } else if (earlier->second != met) {
        return false;
      }
    }
    return true;
  }

  bool HoldsForEach(PatternId each, const Pattern& list) {
    for (int i = 0; std::cmp_less(i, list.items.size()); ++i) {
      if (!Holds(i == list.rest ? each : general_.patterns[each].items[0], list.items[i])) return false;
    }
    return true;
  }

  bool HoldsForLists(const Pattern& general, const Pattern& specific) {
    const auto size = std::ssize(general.items);
    const auto other_size = std::ssize(specific.items);
    const bool same_form = general.rest == specific.rest && size == other_size;
    if (!same_form && (general.rest == kNone || other_size < size - 1)) return false;
    for (int i = 0; i < size; ++i) {
      const auto other = same_form || i < general.rest ? i : i - size + other_size;
      if (!same_form && i == general.rest) {
        if (!Holds(general.items[i], kNone)) return false;
        continue;
      }
      // Past the specific pattern's open part, its items have no fixed place from that end.
      const bool placed =
          same_form || specific.rest == kNone || (i < general.rest ? other < specific.rest : other > specific.rest);
      if (!placed || !Holds(general.items[i], specific.items[other])) return false;
    }
    return true;
  }

  bool HoldsForNodes(PatternId g, PatternId s) {
    const Pattern& general = general_.patterns[g];
    const Pattern& specific = specific_.patterns[s];
    if (!specific.is(Kind::kNode) || !Covers(general.ops, specific.ops) || general.output != specific.output ||
        (general.output_index && general.output_index != specific.output_index)) {
      return false;
    }
    nodes.emplace_back(g, s);
    for (const Pattern::Argument& attr : general.attrs) {
      if (!Holds(attr.pattern, specific.attr(attr.name))) return false;
    }
    const auto operands = general_.Operands(general);
    if (const auto others = specific_.Operands(specific); operands && others) {
      const auto [a, b] = *operands;
      const auto [c, d] = *others;
      return Attempt([&] { return Holds(a, c) && Holds(b, d); }) || (Holds(a, d) && Holds(b, c));
    }
    return std::ranges::all_of(general.inputs, [&](const Pattern::Argument& input) {
      const auto named = std::ranges::find(specific.inputs, input.name, &Pattern::Argument::name);
      return Holds(input.pattern, input.index != kNone             ? specific.input(input.index)
                                  : named != specific.inputs.end() ? named->pattern
                                                                   : kNone);
    });
  }

  const Rule& general_;
  const Rule& specific_;
  std::vector<std::pair<int, int>> bound_;
  int steps_ = 0;
};

// Finds the few rules that may be more specific than a given one, so that ordering is not quadratic.
class Candidates {
 public:
  explicit Candidates(std::span<const Rule> rules) : rules_(rules) {
    for (int i = 0; std::cmp_less(i, rules.size()); ++i) {
      const Rule& rule = rules[i];
      const OpSchema* root = rule.root().ops.empty() ? nullptr : rule.root().ops[0];
      Add({rule.priority, nullptr, nullptr}, i);
      Add({rule.priority, root, nullptr}, i);
      for (const Pattern& inner : rule.patterns) {
        if (inner.parent != kNone && inner.ops.size() == 1) Add({rule.priority, root, inner.ops[0]}, i);
      }
    }
  }

  // In file order.
  std::vector<int> MoreSpecificThan(int index) const {
    const Rule& general = rules_[index];
    std::vector<int> found;
    const auto test = [&](std::span<const int> candidates) {
      for (const int i : candidates) {
        if (i != index && Subsumes(general, rules_[i]) && !Subsumes(rules_[i], general)) found.push_back(i);
      }
    };
    if (general.root().ops.empty()) test(Find({general.priority, nullptr, nullptr}));
    for (const OpSchema* root : general.root().ops) {
      std::span<const int> fewest = Find({general.priority, root, nullptr});
      for (const Pattern& inner : general.patterns) {
        if (inner.parent == kNone || inner.ops.size() != 1 || inner.optional || inner.conditional ||
            inner.each_depth > 0)
          continue;
        fewest = std::ranges::min(fewest, Find({general.priority, root, inner.ops[0]}), {}, std::ranges::size);
      }
      test(fewest);
    }
    std::ranges::sort(found);
    return found;
  }

 private:
  using Key = std::tuple<int64_t, const OpSchema*, const OpSchema*>;  // Priority, root op, an inner op.

  void Add(const Key& key, int rule) {
    std::vector<int>& rules = index_[key];
    if (rules.empty() || rules.back() != rule) rules.push_back(rule);
  }

  std::span<const int> Find(const Key& key) const {
    const auto found = index_.find(key);
    return found == index_.end() ? std::span<const int>() : found->second;
  }

  std::span<const Rule> rules_;
  absl::flat_hash_map<Key, std::vector<int>> index_;
};

}  // namespace

bool Subsumes(const Rule& general, const Rule& specific, std::vector<std::pair<PatternId, PatternId>>* pairs) {
  Subsumption subsumption(general, specific);
  if (!subsumption.Holds(0, 0)) return false;
  if (pairs != nullptr) *pairs = std::move(subsumption.nodes);
  return true;
}

std::vector<int> OrderRules(std::span<const Rule> rules) {
  // The stack's top is placed next. A rule is seen twice: to put the more specific ones above it, then to be placed.
  enum class State : uint8_t { kWaiting, kOpened, kPlaced };
  std::vector<int> stack(rules.size());
  std::iota(stack.begin(), stack.end(), 0);
  std::ranges::stable_sort(stack, std::greater(), [&](int rule) { return rules[rule].priority; });
  std::ranges::reverse(stack);
  const Candidates candidates(rules);
  std::vector<State> states(rules.size(), State::kWaiting);
  std::vector<int> order;
  while (!stack.empty()) {
    const int rule = stack.back();
    if (states[rule] == State::kWaiting) {
      states[rule] = State::kOpened;
      const std::vector<int> first = candidates.MoreSpecificThan(rule);
      std::copy_if(first.rbegin(), first.rend(), std::back_inserter(stack),
                   [&](int other) { return states[other] == State::kWaiting; });
      continue;
    }
    if (std::exchange(states[rule], State::kPlaced) == State::kOpened) order.push_back(rule);
    stack.pop_back();
  }
  return order;
}

}  // namespace graft::compiler
