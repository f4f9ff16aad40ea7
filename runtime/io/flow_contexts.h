// TensorFlow 1's `cond_context` and `while_context` collections, which list the tensors of each branch and loop.
// `import_meta_graph` looks up every name in them, and later gradients go by what they list.
#pragma once

#include <string>
#include <string_view>

#include "runtime/graph/graph.h"

namespace graft {

bool IsContextCollection(std::string_view key);

// A serialized CollectionDef, made to agree with the graph: the nodes that are flagged kListed go by their present
// names, and each new node is in the contexts of its inputs. What already agrees keeps its bytes.
std::string UpdateContexts(std::string_view key, std::string_view collection, const Graph& graph);

}  // namespace graft
