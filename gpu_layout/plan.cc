#include "gpu_layout/plan.h"

#include <algorithm>
#include <cmath>

#include "gpu_layout/workload.h"
#include "runtime/analysis/constants.h"
#include "schema/op_ids.h"

namespace graft::layout {
namespace {

// Costs are in picoseconds. A Reshape counts as one, which only makes the plan that adds fewer nodes win a tie.
constexpr double kCostPerMicrosecond = 1e6;
constexpr Cost kReshapeCost = 1;
// A second, so that no sum of costs overflows whatever sizes a graph claims.
constexpr double kMaxCost = 1e12;
// The port of a batch norm's third reserve space, as an output and as its gradient's input.
constexpr int kReservePort = 5;

Cost ToCost(double microseconds) {
  return std::llround(std::clamp(microseconds * kCostPerMicrosecond, -kMaxCost, kMaxCost));
}

// The executor counts a loop's iterations along these edges, so nothing may be put into them.
bool IsLoopEdge(const Kind& producer, const Kind& consumer) {
  return producer.Is(fact::kNextIteration) || consumer.Is(fact::kExit) ||
         (producer.Is(fact::kEnter) && !producer.attr("is_constant").is_true());
}

}  // namespace

Plan::Plan(const Scope& scope, const Graph& graph, const Goal& goal)
    : classifier_(scope, graph),
      graph_(graph),
      goal_(goal),
      candidates_(classifier_),
      assignment_(static_cast<int>(candidates_.roles().size())) {
  std::vector<bool> linked(graph.id_limit());
  const auto link = [&](NodeId producer) {
    if (!linked[producer]) LinkOutputs(producer);
    linked[producer] = true;
  };
  for (int index = 0; index < std::ssize(candidates_.roles()); ++index) {
    const Role& role = candidates_.roles()[index];
    if (role.rank == 0) continue;
    link(role.node);
    for (int port = role.first_port; port < role.first_port + std::ssize(role.inputs); ++port) {
      const Tensor input = graph.input(role.node, port);
      if (role.InputRank(port) != 0) link(input.node);
      if (role.input(port) == Port::kOperand) assignment_.Reward(ChoiceOf(index), -TransposeCost(input, role.rank));
    }
    if (role.op->form == Form::kBatchNorm || role.op->form == Form::kBatchNormGradient) TieBatchNorm(index);
  }
  Choose();
}

Cost Plan::TransposeCost(Tensor tensor, int rank) const {
  const TensorInfo& info = classifier_.InfoOf(tensor);
  const Axes padded = info.rank == rank ? Axes() : ImageDims(info, rank);
  const std::span<const Dim> dims = info.rank == rank ? info.dims() : std::span(padded);
  if (!MovesData(dims, classifier_.to()) || FindConstant(graph_, tensor) != nullptr) return kReshapeCost;
  return ToCost(goal_.gpu->TransposeTime(BytesOf(dims, DTypeOf(graph_, tensor))));
}

void Plan::LinkOutputs(NodeId producer) {
  readers_.clear();
  for (const Use use : graph_.uses(producer)) {
    if (use.port != kControlPort) readers_.push_back({use.port, use.consumer, use.index});
  }
  // The outside reads every output of a node that it can name.
  if (graph_.Has(producer, flag::kKept | flag::kControlOutput)) {
    for (int port = 0; port < graph_.kind(producer).num_outputs; ++port) readers_.push_back({port, kNoNode, 0});
  }
  if (!std::ranges::is_sorted(readers_, {}, &Reader::port)) std::ranges::sort(readers_, {}, &Reader::port);
  for (auto first = readers_.begin(); first != readers_.end();) {
    const auto last = std::find_if(first, readers_.end(), [&](Reader reader) { return reader.port != first->port; });
    LinkTensor({producer, first->port}, {first, last});
    first = last;
  }
}

void Plan::LinkTensor(Tensor tensor, std::span<const Reader> readers) {
  const int output_rank = candidates_.OutputRank(tensor);
  const int producer_role = output_rank == 0 ? Candidates::kNone : candidates_.At(tensor.node, tensor.port);
  const Layout to = classifier_.to();
  const auto turns_into = [](std::span<const int64_t> order, Layout layout) {
    return std::ranges::equal(order, TurnOrder(layout, static_cast<int>(order.size())));
  };

  // A Transpose that is already there merges with a new one. So it suits either layout, unless the two would cancel.
  choices_.clear();
  if (const auto order = PermutationOf(classifier_, tensor.node); order.empty()) {
    choices_.push_back(ChoiceOf(producer_role));
  } else if (turns_into(order, Opposite(to))) {
    choices_.push_back(Assignment::kTurns);
  }
  int rank = output_rank;
  for (const Reader reader : readers) {
    if (reader.node == kNoNode) {
      choices_.push_back(Assignment::kStays);
      continue;
    }
    const int input_rank = candidates_.InputRank(reader.node, reader.index);
    const int role = input_rank == 0 ? Candidates::kNone : candidates_.At(reader.node, reader.index);
    rank = std::max(rank, input_rank);
    const auto undoes_broadcast = [&](int index, OpId op) {
      if (index == Candidates::kNone) return false;
      const Role& candidate = candidates_.roles()[index];
      return candidate.undoes_broadcast && graph_.op(candidate.node) == op;
    };
    if (IsLoopEdge(graph_.kind(tensor.node), graph_.kind(reader.node)) || undoes_broadcast(producer_role, op::kSum) ||
        undoes_broadcast(role, op::kReshape)) {
      assignment_.Tie(ChoiceOf(producer_role), ChoiceOf(role));
    }
    if (const auto order = PermutationOf(classifier_, reader.node); !order.empty()) {
      if (turns_into(order, to)) choices_.push_back(Assignment::kTurns);
    } else if (input_rank != 0 || classifier_.ToleranceOf(reader.node, reader.index) == Tolerance::kNone) {
      choices_.push_back(ChoiceOf(role));
    }
  }
  if (rank != 0) assignment_.Link(std::span<const int>(choices_), TransposeCost(tensor, rank));
}

// What cuDNN leaves in the reserve space suits only a gradient in the same layout. Where the two cannot be paired, as
// when they are in different functions, they are sure to agree only if all kernels turn.
void Plan::TieBatchNorm(int role) {
  const NodeId node = candidates_.roles()[role].node;
  if (!graph_.kind(node).attr("is_training").is_true()) return;
  const auto tie = [&](NodeId partner, OpId expected) {
    if (graph_.op(partner) == expected) {
      assignment_.Tie(ChoiceOf(role), ChoiceOf(candidates_.At(partner, 0)));
    } else if (!goal_.turn_all) {
      assignment_.Tie(ChoiceOf(role), Assignment::kStays);
    }
  };
  if (graph_.op(node) == op::kFusedBatchNormGradV3) tie(graph_.input(node, kReservePort).node, op::kFusedBatchNormV3);
  for (const Use use : graph_.uses(node)) {
    if (use.port == kReservePort) tie(use.consumer, op::kFusedBatchNormGradV3);
  }
}

Cost Plan::GainOf(const Kernel& kernel) const {
  const Cost advantage = ToCost(goal_.gpu->NchwAdvantage(kernel));
  return classifier_.to() == Layout::kNchw ? advantage : -advantage;
}

void Plan::Choose() {
  std::vector<std::pair<int, Kernel>> products;
  for (int index = 0; index < std::ssize(candidates_.roles()); ++index) {
    const Role& role = candidates_.roles()[index];
    if (role.rank == 0 || !classifier_.HasOtherFormat(role.node)) continue;
    const Kernel kernel = DescribeKernel(classifier_, role);
    if (kernel.type == KernelClass::kMatrixProduct && classifier_.to() == Layout::kNchw) {
      products.emplace_back(ChoiceOf(index), kernel);
      continue;
    }
    assignment_.Reward(ChoiceOf(index), GainOf(kernel));
    if (goal_.turn_all) assignment_.Force(ChoiceOf(index));
  }

  const auto solve = [&](Products policy) {
    if (products.empty()) return assignment_.Solve();
    Assignment variant = assignment_;
    for (auto [choice, kernel] : products) {
      kernel.type = KernelClass::kConvolution;
      if (policy == Products::kStay) {
        variant.Tie(choice, Assignment::kStays);
      } else if (goal_.turn_all) {
        variant.Force(choice);
      } else {
        variant.Reward(choice, GainOf(kernel));
      }
    }
    return variant.Solve();
  };
  const bool both = goal_.products == Products::kCheaper && !products.empty();
  turns_ = solve(both ? Products::kStay : goal_.products);
  std::vector<bool> other = both ? solve(Products::kTurn) : std::vector<bool>();
  for (const auto& [choice, kernel] : products) assignment_.Reward(choice, GainOf(kernel));
  if (both && assignment_.CostOf(other) < assignment_.CostOf(turns_)) turns_ = std::move(other);
}

std::vector<std::vector<int>> Plan::Regions() const {
  std::vector<std::vector<int>> regions = assignment_.Regions(turns_);
  for (std::vector<int>& region : regions) {
    for (int& choice : region) choice -= Assignment::kFirstOpen;
  }
  return regions;
}

double Plan::Gain() const {
  std::vector<bool> untouched(turns_.size());
  untouched[Assignment::kTurns] = true;
  return static_cast<double>(assignment_.CostOf(untouched) - assignment_.CostOf(turns_)) / kCostPerMicrosecond;
}

}  // namespace graft::layout
