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

// No rule is told apart by more tests than this. Its own steps check the rest.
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
    };

    Kind kind = Kind::kRootOp;
    int node = 0;
    int input = 0;
    std::string attr;
    std::vector<Case> cases;
  };

  std::vector<int> rules;  // Indices into Program::rules.
  std::vector<Test> tests;
};

struct DecisionTree::Case {
  // Sorted. An index into Program::ops, or for kAttr the value's AttrKey.
  int64_t key = 0;
  std::string label;  // The attr value that `key` stands for.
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

// Equal for identical bools, ints, strings, dtypes and lists of those, in every process.
int64_t AttrKey(Value value);

}  // namespace graft::program
