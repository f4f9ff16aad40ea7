// Decides, for many choices at once, whether each stays or turns, at the least total cost.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gpu_layout/disjoint_sets.h"
#include "schema/value.h"

namespace graft::layout {

using Cost = int64_t;

class Assignment {
 public:
  // Two choices that are already made. The open ones follow.
  static constexpr int kStays = 0;
  static constexpr int kTurns = 1;
  static constexpr int kFirstOpen = 2;

  explicit Assignment(int num_open) : size_(kFirstOpen + num_open), ties_(size_) {
    links_.reserve(size_t{2} * num_open);
    linked_choices_.reserve(size_t{6} * num_open);
  }

  // `cost` is paid once unless all of these agree, as one transpose serves all who read a tensor in the other layout.
  void Link(Items<int> choices, Cost cost);
  // What turning `choice` saves. It may be negative.
  void Reward(int choice, Cost gain) { Link({choice, gain > 0 ? kTurns : kStays}, gain > 0 ? gain : -gain); }
  // The two must agree. Neither may be kTurns.
  void Tie(int a, int b) { ties_.Join(a, b); }
  // It must turn, unless it is tied to kStays.
  void Force(int choice) { forced_.push_back(choice); }

  // Whether each choice turns. Of the cheapest plans, this one turns the least.
  std::vector<bool> Solve() const;
  Cost CostOf(const std::vector<bool>& turns) const;
  // The open choices that turn, in groups that nothing links or ties to one another.
  std::vector<std::vector<int>> Regions(const std::vector<bool>& turns) const;

 private:
  struct Linked {
    uint32_t first;
    uint32_t count;
    Cost cost;
  };

  std::span<const int> ChoicesOf(const Linked& link) const {
    return std::span(linked_choices_).subspan(link.first, link.count);
  }

  int size_;
  DisjointSets ties_;
  std::vector<int> forced_;
  std::vector<Linked> links_;
  std::vector<int> linked_choices_;
};

}  // namespace graft::layout
