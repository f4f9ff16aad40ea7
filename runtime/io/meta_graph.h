// What a MetaGraphDef holds around its graph: tags, signatures, and every name by which it reaches in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/graph/module.h"
#include "runtime/io/fault.h"
#include "runtime/io/rope.h"

namespace graft {

struct SignatureTensor {
  std::string key;  // A component of a sparse or ragged tensor has its own, such as "x.values".
  std::string tensor;
  DType dtype = DType::kInvalid;
  std::optional<std::vector<int64_t>> shape;  // An unknown dimension is -1.
};

struct Signature {
  std::string name;
  std::string method;
  std::vector<SignatureTensor> inputs;  // Sorted by key, as are the outputs.
  std::vector<SignatureTensor> outputs;
};

// A node or tensor that the outside knows by name.
struct Reference {
  std::string name;
  // It may be fed, or be looked into, and so must stay the op that it is.
  bool fixed = false;
  std::string function;     // Empty for the top level.
  bool in_context = false;  // It comes from a V1 control-flow context.
};

struct MetaGraph {
  std::string_view source;
  std::string_view graph_def;
  std::vector<std::string> tags;
  std::string tensorflow_version;
  std::vector<Signature> signatures;  // Sorted by name.
  bool has_object_graph = false;
  // Collections may hold anything, so some of these name no node.
  std::vector<Reference> references;
  std::vector<std::string> functions;
};

// Returns nothing after reporting malformed bytes. The result points into `serialized` and `arena`.
std::optional<MetaGraph> ReadMetaGraph(std::string_view serialized, Arena& arena, Faults& faults);

// Writes `source` with the module as its graph, and with a list of ops that agrees with it.
void WriteMetaGraph(std::string_view source, const Module& module, Rope& out);

}  // namespace graft
