#include "gpu_layout/plan.h"

#include <algorithm>

#include "gpu_layout/links.h"
#include "gpu_layout/workload.h"

namespace graft::layout {
namespace {

// A convolution that is one matrix product in NHWC, and what turning it gains, taken as that and as any convolution.
struct MatrixProduct {
  int choice;
  Cost gain;
  Cost gain_as_convolution;
};

}  // namespace

Plan::Plan(CallTree tree, const Goal& goal)
    : tree_(std::move(tree)),
      assignment_(tree_.back().first_role + static_cast<int>(tree_.back().candidates.roles().size())) {
  for (const Instance& instance : tree_) AddLinks(instance, goal, assignment_);
  Choose(goal);
  DropUnusedInstances();
}

void Plan::Choose(const Goal& goal) {
  std::vector<MatrixProduct> products;
  for (const Instance& instance : tree_) {
    const Layout to = instance.classifier.to();
    for (int index = 0; index < std::ssize(instance.candidates.roles()); ++index) {
      const Role& role = instance.candidates.roles()[index];
      if (role.rank == 0 || !role.op->has_format() || !instance.classifier.HasOtherFormat(role.node)) continue;
      const int choice = ChoiceOf(instance, index);
      Kernel kernel = DescribeKernel(instance.classifier, role);
      const auto gain = [&] {
        return CostAt(instance, role.node, goal.gpu->NchwAdvantage(kernel) * (to == Layout::kNchw ? 1 : -1));
      };
      if (kernel.type == KernelClass::kMatrixProduct && to == Layout::kNchw) {
        MatrixProduct& product = products.emplace_back(choice, gain());
        kernel.type = KernelClass::kConvolution;
        product.gain_as_convolution = gain();
        continue;
      }
      assignment_.Reward(choice, gain());
      if (goal.turn_all) assignment_.Force(choice);
    }
  }

  const auto constrain = [&](Assignment& assignment, Products policy) {
    for (const MatrixProduct& product : products) {
      if (policy == Products::kStay) {
        assignment.Tie(product.choice, Assignment::kStays);
      } else if (goal.turn_all) {
        assignment.Force(product.choice);
      } else {
        assignment.Reward(product.choice, product.gain_as_convolution);
      }
    }
  };
  const auto solve = [&](Products policy) {
    // A reward is only for choosing, and must not count towards the gain. The other two cost nothing.
    const bool is_last = goal.products != Products::kCheaper && (goal.turn_all || policy == Products::kStay);
    if (is_last || products.empty()) {
      constrain(assignment_, policy);
      return assignment_.Solve();
    }
    Assignment variant = assignment_;
    constrain(variant, policy);
    return variant.Solve();
  };
  const bool both = goal.products == Products::kCheaper && !products.empty();
  turns_ = solve(both ? Products::kStay : goal.products);
  std::vector<bool> other = both ? solve(Products::kTurn) : std::vector<bool>();
  for (const MatrixProduct& product : products) assignment_.Reward(product.choice, product.gain);
  if (both && assignment_.CostOf(other) < assignment_.CostOf(turns_)) turns_ = std::move(other);
}

void Plan::DropUnusedInstances() {
  used_.assign(tree_.size(), false);
  used_[0] = true;
  for (const Instance& instance : tree_) {
    if (!IsUsed(instance)) {
      std::fill_n(turns_.begin() + ChoiceOf(instance, 0), instance.candidates.roles().size(), false);
      continue;
    }
    for (const Site& site : instance.sites) {
      const bool crosses =
          std::ranges::any_of(instance.candidates.RolesOf(site.node), [&](int role) { return Turns(instance, role); });
      for (const Instance* callee : site.callees) used_[callee->index] = crosses;
    }
  }
}

std::vector<Plan::Region> Plan::Regions() const {
  std::vector<Region> regions;
  for (std::vector<int>& choices : assignment_.Regions(turns_)) {
    const int role = choices.front() - Assignment::kFirstOpen;
    const Instance& instance = *std::prev(std::ranges::upper_bound(tree_, role, {}, &Instance::first_role));
    regions.emplace_back(&instance.graph(), instance.candidates.roles()[role - instance.first_role].node,
                         std::move(choices));
  }
  return regions;
}

void Plan::Abandon(std::span<const Region> regions) {
  for (const Region& region : regions) {
    for (const int choice : region.choices) turns_[choice] = false;
  }
  DropUnusedInstances();
}

double Plan::Gain() const {
  std::vector<bool> untouched(turns_.size());
  untouched[Assignment::kTurns] = true;
  return static_cast<double>(assignment_.CostOf(untouched) - assignment_.CostOf(turns_)) / kCostPerMicrosecond;
}

}  // namespace graft::layout
