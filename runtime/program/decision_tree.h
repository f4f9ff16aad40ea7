// The tree that all rules of a pass share. It narrows them to the few that may match at a node.
//
// A rule is not copied into branches that test what it does not care about, so the tree's size is linear in the
// rules'. A walk therefore follows every test of a tree node, and collects the rules that it passes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/value.h"

namespace graft::program {

// No rule is told apart by more tests of ops and attrs than this. Its own steps check the rest.
inline constexpr int kMaxTreeDepth = 8;

struct DecisionTree {
  struct Case;

  // The nodes that a walk has found are numbered in the order found. The root is 0.
  struct Test {
    enum class Kind : uint8_t {
      kRootOp,     // The op of the root.
      kInputOp,    // Finds the producer of input `input` (by OpDef position) of node `node`, and tests its op.
      kOperandOp,  // The same for each of the two inputs of a commutative node.
      kAttr,       // The attr `attr` of node `node`.
      kGuard,      // Each form of Program::subjects[subject]. Only such tests come under it.
    };

    Kind kind = Kind::kRootOp;
    int node = 0;
    int input = 0;
    std::string attr;
    int subject = 0;
    std::vector<Case> cases;
  };

  std::vector<int> rules;  // Indices into Program::rules.
  std::vector<Test> tests;
};

struct DecisionTree::Case {
  // Sorted. An index into Program::ops, for kAttr the value's ValueKey, or for kGuard its GuardKey.
  int64_t key = 0;
  std::string label;  // The value that `key` stands for.
  DecisionTree subtree;
};

// A root op, and the op of one of the root's inputs, at which a walk may find a rule.
struct OpPair {
  static constexpr int kAny = -1;

  int root;
  int input;
};
// The tree's first levels, from which the engine makes a table that spares most nodes the walk.
std::vector<OpPair> OpeningPairs(const DecisionTree& tree);

// Equal for equal numbers, bools, strings, dtypes and lists of those, in every process. Unknown counts as -1, as it
// does among the dimensions of an attr.
int64_t ValueKey(Value value);
// The keys of what fails every guard, and of a constant whose first element cannot be read.
inline constexpr int64_t kNoKey = INT64_MAX;
inline constexpr int64_t kUnreadableKey = INT64_MAX - 1;

}  // namespace graft::program
