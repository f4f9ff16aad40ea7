// Chooses which nodes of one graph turn: poses the graph as an assignment, with transposes as the costs of its links.
#pragma once

#include <cstdint>
#include <vector>

#include "gpu_layout/assignment.h"
#include "gpu_layout/candidates.h"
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
  // `scope` must outlive the plan.
  Plan(const Scope& scope, const Graph& graph, const Goal& goal);

  const Classifier& classifier() const { return classifier_; }
  const Candidates& candidates() const { return candidates_; }

  // By index into the candidates' roles. Candidates::kNone does not turn.
  bool Turns(int role) const { return role != Candidates::kNone && turns_[ChoiceOf(role)]; }
  // The roles that turn, in groups that can each be converted without the others.
  std::vector<std::vector<int>> Regions() const;
  void Abandon(int role) { turns_[ChoiceOf(role)] = false; }
  // The microseconds that it saves in one run of the graph, by the cost model. It may be negative.
  double Gain() const;

 private:
  struct Reader {
    int32_t port;
    NodeId node;
    int index;
  };

  static int ChoiceOf(int role) {
    return role == Candidates::kNone ? Assignment::kStays : role + Assignment::kFirstOpen;
  }

  void LinkOutputs(NodeId producer);
  void LinkTensor(Tensor tensor, std::span<const Reader> readers);
  void TieBatchNorm(int role);
  Cost TransposeCost(Tensor tensor, int rank) const;
  Cost GainOf(const Kernel& kernel) const;
  void Choose();

  Classifier classifier_;
  const Graph& graph_;
  Goal goal_;
  Candidates candidates_;
  Assignment assignment_;
  std::vector<bool> turns_;  // By choice.
  // Scratch.
  std::vector<Reader> readers_;
  std::vector<int> choices_;
};

}  // namespace graft::layout
