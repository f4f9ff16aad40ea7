// Chooses which nodes of a call tree turn: poses the tree as an assignment, with transposes as the costs of its links.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "gpu_layout/assignment.h"
#include "gpu_layout/call_tree.h"
#include "gpu_layout/cost_model.h"

namespace graft::layout {

// What becomes of the convolutions that are one matrix product in NHWC.
enum class Products : uint8_t { kStay, kTurn, kCheaper };

struct Goal {
  const Gpu* gpu = nullptr;
  bool turn_all = false;  // Otherwise a kernel turns only where that pays.
  Products products = Products::kCheaper;
};

class Plan {
 public:
  // Roles that must be converted together, and can be without any others.
  struct Region {
    const Graph* graph;  // With `node`, where its first role is.
    NodeId node;
    std::vector<int> choices;
  };

  Plan(CallTree tree, const Goal& goal);

  const CallTree& tree() const { return tree_; }

  // By index into the instance's roles. Candidates::kNone does not turn.
  bool Turns(const Instance& instance, int role) const { return turns_[ChoiceOf(instance, role)]; }
  // Whether an image crosses the site turned. If none does, it goes on calling the functions that it called.
  bool Crosses(const Site& site) const { return IsUsed(*site.callees.front()); }
  // Whether it is the root, or images cross every site down to it. Nothing turns in any other.
  bool IsUsed(const Instance& instance) const { return used_[instance.index]; }

  std::vector<Region> Regions() const;
  void Abandon(std::span<const Region> regions);
  // The microseconds that it saves in one run of the root, by the cost model. It may be negative.
  double Gain() const;

  static int ChoiceOf(const Instance& instance, int role) {
    return role == Candidates::kNone ? Assignment::kStays : Assignment::kFirstOpen + instance.first_role + role;
  }

 private:
  void Choose(const Goal& goal);
  void DropUnusedInstances();

  CallTree tree_;
  Assignment assignment_;
  std::vector<bool> turns_;  // By choice.
  std::vector<bool> used_;   // By instance.
};

}  // namespace graft::layout
