// The `spread` pass: cuts the graph into equal stages, one for each GPU. No pattern can say that.
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "runtime/engine/pass_registry.h"
#include "runtime/graph/order.h"

namespace {

class Spread : public graft::Pass {
 public:
  explicit Spread(int64_t num_gpus) : num_gpus_(num_gpus) {}

  absl::Status Run(graft::PassContext& context) override {
    const graft::PassContext::RuleId rule = context.Rule("PlaceOnGpu");
    graft::Graph& graph = context.module().graph();
    const std::vector<graft::NodeId> order = graft::TopologicalOrder(graph);
    for (int64_t position = 0; position < std::ssize(order); ++position) {
      const graft::NodeId node = order[position];
      if (graph.device(node) != graft::kEmptyString || !context.Admit(rule, graph, node)) continue;
      const std::string device = "/device:GPU:" + std::to_string(position * num_gpus_ / std::ssize(order));
      graph.SetDevice(node, context.module().values().InternString(device));
    }
    return absl::OkStatus();
  }

 private:
  int64_t num_gpus_;
};

absl::StatusOr<std::unique_ptr<graft::Pass>> Create(const graft::PassOptions& options) {
  const auto given = options.find("gpus");
  int num_gpus = 0;
  if (given == options.end() || !absl::SimpleAtoi(given->second, &num_gpus) || num_gpus < 1) {
    return absl::InvalidArgumentError("gpus must be a positive integer");
  }
  return std::make_unique<Spread>(num_gpus);
}

const graft::PassRegistration kRegistration("spread", [] {
  return graft::PassDefinition{
      .name = "spread",
      .description = "Cuts the graph into equal stages, one for each GPU.",
      .options = {{"gpus", "How many GPUs there are."}},
      .rules = {"PlaceOnGpu"},
      .create = Create,
  };
});

}  // namespace
