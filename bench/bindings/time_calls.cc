// Usage: time_calls GRAPH CALLS. Prints the best time in milliseconds, from bytes to bytes, of the C++ library and of
// the C API.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "bindings/c/graft.h"
#include "fmt/format.h"
#include "optimizer/optimize.h"
#include "optimizer/stopwatch.h"

namespace {

void CallCore(const graft::Pipeline& pipeline, const std::string& graph) {
  absl::StatusOr<graft::Model> model = graft::Model::Parse(graph, "graph");
  QCHECK_OK(model);
  QCHECK_OK(graft::Optimize(*model, pipeline));
  QCHECK_OK(model->Serialize(graft::Encoding::kBinary));
}

void CallC(const GraftOptimizer* optimizer, const std::string& graph) {
  GraftResult* result = graft_optimize(optimizer, graph.data(), graph.size(), nullptr, nullptr);
  QCHECK(result != nullptr);
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a container would first fill it with zeros.
  graft_result_copy(result, std::make_unique_for_overwrite<char[]>(graft_result_size(result)).get());
  graft_result_free(result);
}

}  // namespace

int main(int argc, char** argv) {
  int calls = 0;
  QCHECK(argc == 3 && absl::SimpleAtoi(argv[2], &calls)) << "usage: time_calls GRAPH CALLS";
  const std::string graph = (std::ostringstream() << std::ifstream(argv[1]).rdbuf()).str();
  const graft::PassSet passes;
  const absl::StatusOr<graft::Pipeline> pipeline = graft::Pipeline::Parse("default", passes);
  QCHECK_OK(pipeline);
  GraftOptimizer* optimizer = graft_optimizer_new(nullptr, nullptr);

  double core_ms = INFINITY;
  double c_ms = INFINITY;
  for (int call = 0; call < calls; ++call) {
    const graft::Stopwatch core;
    CallCore(*pipeline, graph);
    core_ms = std::min(core_ms, core.milliseconds());
    const graft::Stopwatch c;
    CallC(optimizer, graph);
    c_ms = std::min(c_ms, c.milliseconds());
  }
  graft_optimizer_free(optimizer);
  fmt::print("{} {}\n", core_ms, c_ms);
}
