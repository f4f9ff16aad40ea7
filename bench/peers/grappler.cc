// Runs and times TensorFlow's Grappler on one GraphDef file, and prints the best of several runs as JSON.
// It is built against TensorFlow's own Protobuf and Abseil, so it shares no library with Graft.

#include <algorithm>
#include <iostream>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "tensorflow/core/grappler/clusters/virtual_cluster.h"
#include "tensorflow/core/grappler/grappler_item.h"
#include "tensorflow/core/grappler/optimizers/common_subgraph_elimination.h"
#include "tensorflow/core/grappler/optimizers/custom_graph_optimizer_registry.h"
#include "tensorflow/core/grappler/optimizers/generic_layout_optimizer.h"
#include "tensorflow/core/grappler/optimizers/meta_optimizer.h"
#include "tensorflow/core/platform/env.h"

ABSL_FLAG(std::string, input, "", "The GraphDef to read. A name that ends in .pbtxt means text.");
ABSL_FLAG(std::string, output, "", "The GraphDef to write. A name that ends in .pbtxt means text.");
ABSL_FLAG(std::string, passes, "none", "none, cse, defaults, layout, or a tf.data optimizer such as map_fusion.");
ABSL_FLAG(std::vector<std::string>, fetch, {}, "The nodes to keep.");
ABSL_FLAG(int, runs, 1, "How often to read, optimize and write.");

namespace {

namespace tf = tensorflow;
namespace grappler = tensorflow::grappler;

struct Measurement {
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  int nodes_before = 0;
  int nodes_after = 0;
  double read_ms = kNever;
  double passes_ms = kNever;
  double write_ms = kNever;
  double file_to_file_ms = kNever;
};

int CountNodes(const tf::GraphDef& graph) {
  int count = graph.node_size();
  for (const tf::FunctionDef& function : graph.library().function()) count += function.node_def_size();
  return count;
}

bool IsText(std::string_view path) { return absl::EndsWith(path, ".pbtxt"); }

absl::Status Read(const std::string& path, tf::GraphDef& graph) {
  return IsText(path) ? tf::ReadTextProto(tf::Env::Default(), path, &graph)
                      : tf::ReadBinaryProto(tf::Env::Default(), path, &graph);
}

absl::Status Write(const std::string& path, const tf::GraphDef& graph) {
  return IsText(path) ? tf::WriteTextProto(tf::Env::Default(), path, graph)
                      : tf::WriteBinaryProto(tf::Env::Default(), path, graph);
}

// The passes that match Graft's default pipeline, in Grappler's own order and with its usual two rounds.
absl::Status RunDefaults(grappler::GrapplerItem&& item, tf::GraphDef& result) {
  tf::ConfigProto config;
  tf::RewriterConfig& rewriter = *config.mutable_graph_options()->mutable_rewrite_options();
  for (const char* name : {"pruning", "common_subgraph_elimination", "constfold", "arithmetic", "dependency"}) {
    rewriter.add_optimizers(name);
  }
  rewriter.set_min_graph_nodes(-1);
  rewriter.set_fail_on_optimizer_errors(true);
  return grappler::RunMetaOptimizer(std::move(item), config, /*cpu_device=*/nullptr, /*cluster=*/nullptr, &result);
}

// A Pascal GPU, for which the pass prefers NCHW in every dtype. Nodes that name no device are put on it.
absl::Status RunLayout(grappler::GrapplerItem& item, tf::GraphDef& result) {
  tf::DeviceProperties cpu;
  cpu.set_type("CPU");
  tf::DeviceProperties gpu;
  gpu.set_type("GPU");
  (*gpu.mutable_environment())["architecture"] = "6";
  const std::string task = "/job:localhost/replica:0/task:0";
  grappler::VirtualCluster cluster({{task + "/device:CPU:0", cpu}, {task + "/device:GPU:0", gpu}});
  TF_RETURN_IF_ERROR(cluster.Provision());
  for (tf::NodeDef& node : *item.graph.mutable_node()) {
    if (node.device().empty()) node.set_device(task + "/device:GPU:0");
  }
  return grappler::GenericLayoutOptimizer().Optimize(&cluster, item, &result);
}

absl::Status Optimize(const std::string& passes, grappler::GrapplerItem& item, tf::GraphDef& result) {
  if (passes == "none") {
    result.Swap(&item.graph);
    return absl::OkStatus();
  }
  if (passes == "cse") return grappler::CommonSubgraphElimination().Optimize(nullptr, item, &result);
  if (passes == "defaults") return RunDefaults(std::move(item), result);
  if (passes == "layout") return RunLayout(item, result);
  const auto optimizer = grappler::CustomGraphOptimizerRegistry::CreateByNameOrNull(passes);
  if (optimizer == nullptr) return absl::InvalidArgumentError(absl::StrCat("no optimizer is named '", passes, "'"));
  TF_RETURN_IF_ERROR(optimizer->Init(nullptr));
  return optimizer->Optimize(nullptr, item, &result);
}

// Freeing the graphs is not timed.
absl::Status RunOnce(Measurement& best) {
  grappler::GrapplerItem item;
  item.fetch = absl::GetFlag(FLAGS_fetch);
  tf::GraphDef result;

  const absl::Time start = absl::Now();
  TF_RETURN_IF_ERROR(Read(absl::GetFlag(FLAGS_input), item.graph));
  best.nodes_before = CountNodes(item.graph);
  const absl::Time read = absl::Now();
  TF_RETURN_IF_ERROR(Optimize(absl::GetFlag(FLAGS_passes), item, result));
  const absl::Time optimized = absl::Now();
  TF_RETURN_IF_ERROR(Write(absl::GetFlag(FLAGS_output), result));
  const absl::Time written = absl::Now();

  best.nodes_after = CountNodes(result);
  best.read_ms = std::min(best.read_ms, absl::ToDoubleMilliseconds(read - start));
  best.passes_ms = std::min(best.passes_ms, absl::ToDoubleMilliseconds(optimized - read));
  best.write_ms = std::min(best.write_ms, absl::ToDoubleMilliseconds(written - optimized));
  best.file_to_file_ms = std::min(best.file_to_file_ms, absl::ToDoubleMilliseconds(written - start));
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  Measurement best;
  for (int run = 0; run < absl::GetFlag(FLAGS_runs); ++run) {
    // Each run writes a new file, as each of Graft's does.
    tf::Env::Default()->DeleteFile(absl::GetFlag(FLAGS_output)).IgnoreError();
    if (const absl::Status status = RunOnce(best); !status.ok()) {
      std::cerr << "error: " << status.message() << '\n';
      return 1;
    }
  }
  std::cout << absl::StreamFormat(R"({"nodes_before": %d, "nodes_after": %d, "read_ms": %f, "passes_ms": %f, )"
                                  R"("write_ms": %f, "file_to_file_ms": %f})",
                                  best.nodes_before, best.nodes_after, best.read_ms, best.passes_ms, best.write_ms,
                                  best.file_to_file_ms)
            << '\n';
  return 0;
}
