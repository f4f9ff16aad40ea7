// Prints what Shapes claims of every tensor in a model's top level and functions, one JSON object a line.
#include <iostream>
#include <nlohmann/json.hpp>

#include "runtime/analysis/shapes/shapes.h"
#include "runtime/io/model.h"

namespace graft {
namespace {

// A number, a symbol as a string, or null.
nlohmann::json ToJson(std::span<const Dim> dims) {
  nlohmann::json list = nlohmann::json::array();
  for (const Dim dim : dims) {
    list.push_back(IsKnown(dim)         ? nlohmann::json(dim)
                   : dim == kUnknownDim ? nlohmann::json()
                                        : nlohmann::json("s" + std::to_string(dim - kUnknownDim)));
  }
  return list;
}

void Print(Module& module) {
  Shapes shapes(module);
  for (const Graph* graph : module.AllGraphs()) {
    const Function* function = module.FunctionOf(*graph);
    for (NodeId node = 0; node < graph->id_limit(); ++node) {
      if (graph->Has(node, flag::kErased | flag::kResult)) continue;
      for (int port = 0; port < graph->kind(node).num_outputs; ++port) {
        const TensorInfo& info = shapes.InfoOf(*graph, {node, port});
        nlohmann::json line = {{"function", function == nullptr ? "" : function->name},
                               {"tensor", std::string(graph->name(node)) + ":" + std::to_string(port)},
                               {"op", module.ops().name(graph->op(node))}};
        if (info.ranked()) line["shape"] = ToJson(info.dims());
        if (info.shape_symbol != 0) line["like"] = info.shape_symbol;
        if (info.has_values()) line["values"] = ToJson(info.values());
        std::cout << line << "\n";
      }
    }
  }
}

}  // namespace
}  // namespace graft

int main(int argc, char** argv) {
  for (const char* path : std::span(argv, argc).subspan(1)) {
    absl::StatusOr<graft::Model> model = graft::Model::Read(path);
    const absl::Status status = model.ok() ? model->MarkRoots().status() : model.status();
    if (!status.ok()) {
      std::cerr << status.message() << "\n";
      return 1;
    }
    for (graft::Module* module : model->modules()) graft::Print(*module);
  }
}
