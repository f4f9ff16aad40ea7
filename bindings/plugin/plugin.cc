// Optimizes each graph that TensorFlow is about to run. It uses only Graft's C API.
#include "bindings/plugin/plugin.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace graft::plugin {
namespace {

struct Configuration {
  std::shared_ptr<const GraftOptimizer> optimizer;  // Null to leave graphs alone.
  bool verbose = false;
};

struct Shared {
  std::mutex mutex;
  std::optional<Configuration> configuration;
};

// Never destroyed, as TensorFlow's threads may still be at work when the process exits.
Shared& TheShared() {
  static auto* const shared = new Shared();
  return *shared;
}

[[noreturn]] void Throw(GraftError* error) {
  const std::unique_ptr<GraftError, decltype(&graft_error_free)> owned(error, graft_error_free);
  throw std::runtime_error(graft_error_message(error));
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Configuration FromEnvironment() {
  std::vector<std::string> paths;
  std::istringstream list(Variable("GRAFT_RULES"));
  for (std::string path; std::getline(list, path, ':');) {
    if (!path.empty()) paths.push_back(path);
  }
  std::vector<GraftRules> rules;
  rules.reserve(paths.size());
  for (const std::string& path : paths) rules.push_back({.path = path.c_str()});
  const std::string passes = Variable("GRAFT_PASSES");
  const GraftSettings settings = {
      .rules = rules.data(),
      .num_rules = rules.size(),
      .passes = passes.empty() ? nullptr : passes.c_str(),
      .approximate = Variable("GRAFT_APPROXIMATE") == "1" ? 1 : 0,
  };
  GraftError* error = nullptr;
  GraftOptimizer* optimizer = graft_optimizer_new(&settings, &error);
  if (optimizer == nullptr) Throw(error);
  return {{optimizer, graft_optimizer_free}, Variable("GRAFT_VERBOSE") == "1"};
}

Configuration Current() {
  Shared& shared = TheShared();
  const std::scoped_lock lock(shared.mutex);
  if (!shared.configuration) {
    shared.configuration = Configuration();  // So that a fault is reported only once.
    shared.configuration = FromEnvironment();
  }
  return *shared.configuration;
}

void Optimize(const Configuration& configuration, const Buffer& graph, const Item* item, Buffer& optimized) {
  const std::vector<std::string> names = NodesToPreserve(item);
  std::vector<const char*> preserve(names.size() + 1);
  std::ranges::transform(names, preserve.begin(), &std::string::c_str);
  const GraftRoots roots = {.preserve = preserve.data()};

  GraftError* error = nullptr;
  const std::unique_ptr<GraftResult, decltype(&graft_result_free)> result(
      graft_optimize(configuration.optimizer.get(), graph.data, graph.size, &roots, &error), graft_result_free);
  if (result == nullptr) Throw(error);
  if (const char* summary = configuration.verbose ? graft_result_summary(result.get()) : nullptr) {
    std::fprintf(stderr, "graft: %s", summary);
  }
  const size_t size = graft_result_size(result.get());
  char* bytes = new char[size];
  graft_result_copy(result.get(), bytes);
  optimized = {bytes, size, [](void* data, size_t /*size*/) { delete[] static_cast<char*>(data); }};
}

void OptimizeOrLeave(void* /*created*/, const Buffer* graph, const Item* item, Buffer* optimized,
                     Status* /*status*/) noexcept {
  // TensorFlow reads the result before it frees the input, so handing the graph back needs no copy and cannot fail.
  *optimized = {graph->data, graph->size, nullptr};
  try {
    const Configuration configuration = Current();
    if (configuration.optimizer != nullptr) Optimize(configuration, *graph, item, *optimized);
  } catch (const std::exception& exception) {
    std::fprintf(stderr, "graft: the graph is left as it was: %s\n", exception.what());
  }
}

}  // namespace
}  // namespace graft::plugin

int graft_plugin_use(GraftOptimizer* optimizer, int verbose) noexcept {
  try {
    const graft::plugin::Configuration configuration = {{optimizer, graft_optimizer_free}, verbose != 0};
    graft::plugin::Shared& shared = graft::plugin::TheShared();
    const std::scoped_lock lock(shared.mutex);
    shared.configuration = configuration;
    return 1;
  } catch (const std::exception&) {
    return 0;
  }
}

void graft_plugin_register(graft::plugin::Registration* registration, const char* device_type) noexcept {
  registration->size = sizeof(*registration);
  registration->device_type = device_type;
  *registration->callbacks = {.size = sizeof(graft::plugin::Callbacks), .optimize = graft::plugin::OptimizeOrLeave};
}

// NOLINTNEXTLINE(readability-identifier-naming): TensorFlow looks for this name.
extern "C" void TF_InitGraph(graft::plugin::Registration* registration, graft::plugin::Status* /*status*/) {
  graft_plugin_register(registration, "CPU");
}
