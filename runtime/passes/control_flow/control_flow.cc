// The `control_flow` pass: the part of cleaning up that changes what runs and when, which a rule may not.
#include <memory>
#include <string>

#include "runtime/engine/pass_registry.h"
#include "runtime/passes/control_flow/constant_branches.h"
#include "runtime/passes/control_flow/constant_switches.h"
#include "runtime/passes/control_flow/control_edges.h"

namespace graft {
namespace {

class ControlFlowPass : public Pass {
 public:
  absl::Status Run(PassContext& context) override {
    for (Graph* graph : context.module().AllGraphs()) {
      for (int64_t rewrites = -1; rewrites != context.num_rewrites();) {
        rewrites = context.num_rewrites();
        CallConstantBranches(context, *graph);
        ResolveConstantSwitches(context, *graph);
        SimplifyControlEdges(context, *graph);
      }
    }
    return absl::OkStatus();
  }
};

const PassRegistration kRegistration("control_flow", [] {
  return PassDefinition{
      .name = "control_flow",
      .description = "Removes needless control edges and NoOps, and branches that a constant rules out.",
      .rules = {std::string(kBranchRule), std::string(kSwitchRule), std::string(kMergeRule), std::string(kEdgeRule),
                std::string(kRelayRule)},
      .create = [](const PassOptions&) { return std::make_unique<ControlFlowPass>(); },
  };
});

}  // namespace
}  // namespace graft
