#include "gpu_layout/links.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "gpu_layout/workload.h"
#include "runtime/analysis/constants.h"
#include "runtime/analysis/effects.h"
#include "runtime/analysis/shapes/shapes.h"
#include "schema/op_ids.h"

namespace graft::layout {
namespace {

// It only makes the plan that adds fewer nodes win a tie.
constexpr Cost kReshapeCost = 1;
// A second, so that no sum of costs overflows whatever sizes a graph claims.
constexpr double kMaxCost = 1e12;
// The port of a batch norm's third reserve space, as an output and as its gradient's input.
constexpr int kReservePort = 5;

// The executor counts a loop's iterations along these edges, so nothing may be put into them.
bool IsLoopEdge(const Kind& producer, const Kind& consumer) {
  return producer.Is(fact::kNextIteration) || consumer.Is(fact::kExit) ||
         (producer.Is(fact::kEnter) && !producer.attr("is_constant").is_true());
}

bool TurnsInto(std::span<const int64_t> order, Layout layout) {
  return std::ranges::equal(order, TurnOrder(layout, static_cast<int>(order.size())));
}

class Linker {
 public:
  Linker(const Instance& instance, const Goal& goal, Assignment& assignment)
      : instance_(instance),
        graph_(instance.graph()),
        classifier_(instance.classifier),
        candidates_(instance.candidates),
        goal_(goal),
        assignment_(assignment) {}

  void Run() {
    std::vector<bool> linked(graph_.id_limit());
    const auto link = [&](NodeId producer) {
      if (!linked[producer]) LinkOutputs(producer);
      linked[producer] = true;
    };
    for (int index = 0; index < std::ssize(candidates_.roles()); ++index) {
      const Role& role = candidates_.roles()[index];
      if (role.rank == 0) continue;
      if (role.RankOf(role.output) != 0) link(role.node);
      if (role.sealed) assignment_.Reward(ChoiceOf(index), -TransposeCost({role.node, 0}, role.rank));
      for (int port = role.first_port; port < role.first_port + std::ssize(role.inputs); ++port) {
        const Tensor input = graph_.input(role.node, port);
        if (role.InputRank(port) != 0) link(input.node);
        if (role.input(port) == Port::kOperand) assignment_.Reward(ChoiceOf(index), -TransposeCost(input, role.rank));
      }
      if (role.op->form == Form::kBatchNorm || role.op->form == Form::kBatchNormGradient) TieBatchNorm(index);
    }
    for (const Site& site : instance_.sites) TieSite(site);
  }

 private:
  // One side of a boundary, where the image has this rank, or 0.
  struct End {
    int choice;
    int rank;
  };

  int ChoiceOf(int role) const { return Plan::ChoiceOf(instance_, role); }

  Cost TransposeCost(Tensor tensor, int rank) const {
    const TensorInfo& info = classifier_.InfoOf(tensor);
    const Axes padded = info.rank == rank ? Axes() : ImageDims(info, rank);
    const std::span<const Dim> dims = info.rank == rank ? info.dims() : std::span(padded);
    if (!MovesData(dims, classifier_.to()) || FindConstant(graph_, tensor) != nullptr) return kReshapeCost;
    return CostAt(instance_, tensor.node, goal_.gpu->TransposeTime(BytesOf(dims, DTypeOf(graph_, tensor))));
  }

  void LinkOutputs(NodeId producer) {
    readers_.clear();
    for (const Use use : graph_.uses(producer)) {
      if (use.port != kControlPort) readers_.push_back(use);
    }
    // The outside reads every output of a node that it can name.
    if (graph_.Has(producer, flag::kKept)) {
      for (int port = 0; port < graph_.kind(producer).num_outputs; ++port) readers_.push_back({kNoNode, 0, port});
    }
    if (!std::ranges::is_sorted(readers_, {}, &Use::port)) std::ranges::sort(readers_, {}, &Use::port);
    for (auto first = readers_.begin(); first != readers_.end();) {
      const auto last = std::find_if(first, readers_.end(), [&](Use reader) { return reader.port != first->port; });
      LinkTensor({producer, first->port}, {first, last});
      first = last;
    }
  }

  bool UndoesBroadcast(int role, OpId op) const {
    if (role == Candidates::kNone) return false;
    return candidates_.roles()[role].undoes_broadcast && graph_.op(candidates_.roles()[role].node) == op;
  }

  void LinkTensor(Tensor tensor, std::span<const Use> readers) {
    int rank = candidates_.OutputRank(tensor);
    const int producer_role = rank == 0 ? Candidates::kNone : candidates_.AtOutput(tensor);
    const bool is_sum = UndoesBroadcast(producer_role, op::kSum);
    const Layout to = classifier_.to();

    // A Transpose that is already there merges with a new one. So it suits either layout, unless the two would cancel.
    choices_.clear();
    if (const auto order = PermutationOf(classifier_, tensor.node); order.empty()) {
      choices_.push_back(ChoiceOf(producer_role));
    } else if (TurnsInto(order, Opposite(to))) {
      choices_.push_back(Assignment::kTurns);
    }
    for (const Use reader : readers) {
      if (reader.consumer == kNoNode) {
        choices_.push_back(Assignment::kStays);
        continue;
      }
      const int input_rank = candidates_.InputRank(reader.consumer, reader.index);
      const int role = input_rank == 0 ? Candidates::kNone : candidates_.AtInput(reader.consumer, reader.index);
      rank = std::max(rank, input_rank);
      if (is_sum || UndoesBroadcast(role, op::kReshape) ||
          IsLoopEdge(graph_.kind(tensor.node), graph_.kind(reader.consumer))) {
        assignment_.Tie(ChoiceOf(producer_role), ChoiceOf(role));
      }
      if (const auto order = PermutationOf(classifier_, reader.consumer); !order.empty()) {
        if (TurnsInto(order, to)) choices_.push_back(Assignment::kTurns);
      } else if (input_rank != 0 || classifier_.ToleranceOf(reader.consumer, reader.index) == Tolerance::kNone) {
        if (choices_.empty() || choices_.back() != ChoiceOf(role)) choices_.push_back(ChoiceOf(role));
      }
    }
    if (rank != 0 && choices_.size() > 1) assignment_.Link(std::span<const int>(choices_), TransposeCost(tensor, rank));
  }

  // What cuDNN leaves in the reserve space suits only a gradient in the same layout. Where the two cannot be paired, as
  // when they are in different functions, they are sure to agree only if all kernels turn.
  void TieBatchNorm(int role) {
    const NodeId node = candidates_.roles()[role].node;
    if (!graph_.kind(node).attr("is_training").is_true()) return;
    const auto tie = [&](NodeId partner, OpId expected) {
      if (graph_.op(partner) == expected) {
        assignment_.Tie(ChoiceOf(role), ChoiceOf(candidates_.AtInput(partner, 0)));
      } else if (!goal_.turn_all) {
        assignment_.Tie(ChoiceOf(role), Assignment::kStays);
      }
    };
    if (graph_.op(node) == op::kFusedBatchNormGradV3) tie(graph_.input(node, kReservePort).node, op::kFusedBatchNormV3);
    for (const Use use : graph_.uses(node)) {
      if (use.port == kReservePort) tie(use.consumer, op::kFusedBatchNormGradV3);
    }
  }

  static End InputOf(const Instance& instance, NodeId node, int index) {
    return {Plan::ChoiceOf(instance, instance.candidates.AtInput(node, index)),
            instance.candidates.InputRank(node, index)};
  }
  static End OutputOf(const Instance& instance, Tensor tensor) {
    return {Plan::ChoiceOf(instance, instance.candidates.AtOutput(tensor)), instance.candidates.OutputRank(tensor)};
  }
  void Tie(End a, End b) {
    assignment_.Tie(a.choice, b.choice);
    if (a.rank != b.rank) assignment_.Tie(a.choice, Assignment::kStays);
  }

  void TieSite(const Site& site) {
    const int first = site.call.first_argument;
    if (first != 0) Tie(InputOf(instance_, site.node, 0), {Assignment::kStays, 0});
    for (size_t k = 0; k < site.callees.size(); ++k) {
      const Instance& callee = *site.callees[k];
      const Function& function = *site.call.callees[k];
      for (int i = 0; i < std::ssize(function.arguments); ++i) {
        const End operand = InputOf(instance_, site.node, first + i);
        Tie(operand, OutputOf(callee, {function.arguments[i], 0}));
        if (site.call.loops) Tie(operand, OutputOf(instance_, {site.node, i}));
      }
      const bool is_condition = site.call.loops && k == 1;
      for (int i = 0; i < std::ssize(function.results); ++i) {
        Tie(InputOf(callee, function.results[i], 0),
            is_condition ? End{Assignment::kStays, 0} : OutputOf(instance_, {site.node, i}));
      }
    }
  }

  const Instance& instance_;
  const Graph& graph_;
  const Classifier& classifier_;
  const Candidates& candidates_;
  const Goal& goal_;
  Assignment& assignment_;
  // Scratch.
  std::vector<Use> readers_;
  std::vector<int> choices_;
};

}  // namespace

Cost CostAt(const Instance& instance, NodeId node, double microseconds) {
  const double runs = instance.runs * (instance.classifier.InV1Loop(node) ? kAssumedIterations : 1);
  return static_cast<Cost>(std::clamp(microseconds * runs * kCostPerMicrosecond, -kMaxCost, kMaxCost));
}

void AddLinks(const Instance& instance, const Goal& goal, Assignment& assignment) {
  Linker(instance, goal, assignment).Run();
}

}  // namespace graft::layout
