#include "runtime/program/decision_tree.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace graft::program {
namespace {

using Kind = DecisionTree::Test::Kind;

void CollectPairs(const DecisionTree& tree, int root, std::vector<OpPair>& pairs) {
  if (!tree.rules.empty() || std::ranges::count(tree.tests, Kind::kGuard, &DecisionTree::Test::kind) != 0) {
    return pairs.push_back({root, OpPair::kAny});
  }
  for (const DecisionTree::Test& test : tree.tests) {
    for (const DecisionTree::Case& branch : test.cases) {
      if (test.kind == Kind::kRootOp) {
        CollectPairs(branch.subtree, static_cast<int>(branch.key), pairs);
      } else if (test.kind == Kind::kAttr) {
        CollectPairs(branch.subtree, root, pairs);
      } else {
        pairs.push_back({root, static_cast<int>(branch.key)});
      }
    }
  }
}

}  // namespace

std::vector<OpPair> OpeningPairs(const DecisionTree& tree) {
  std::vector<OpPair> pairs;
  CollectPairs(tree, OpPair::kAny, pairs);
  return pairs;
}

// FNV-1a. A collision only lets through a rule that then fails its own test.
int64_t ValueKey(Value value) {
  uint64_t hash = 0xcbf29ce484222325;
  const auto mix = [&hash](uint64_t word) { hash = (hash ^ word) * 0x100000001b3; };
  switch (value.type()) {
    case Value::Type::kUnknown:
      return -1;
    case Value::Type::kInt:
    case Value::Type::kFloat: {
      const double number = value.number();
      if (number == std::trunc(number) && std::abs(number) < 0x1p62) return static_cast<int64_t>(number);
      mix(std::bit_cast<uint64_t>(number));
      break;
    }
    case Value::Type::kBool:
    case Value::Type::kDType:
      return value.integer();
    case Value::Type::kString:
      for (const char c : value.text()) mix(static_cast<uint8_t>(c));
      break;
    default:
      for (const Value item : value.items()) mix(ValueKey(item));
  }
  return static_cast<int64_t>(hash >> 1);
}

}  // namespace graft::program
