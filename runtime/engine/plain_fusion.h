// The commonest rewrite: a tree of ordinary ops becomes one new op over the same inputs. None of the engine's
// guarantees is at stake in it, and recognizing that is several times faster than planning.
#pragma once

#include <span>

#include "runtime/analysis/effects.h"
#include "runtime/engine/draft.h"

namespace graft {

// `matched` starts with the root, and lists consumers before producers.
bool IsPlainFusion(const Graph& graph, std::span<const NodeId> matched, const Draft::Node& replacement,
                   Effects& effects);

void CommitPlainFusion(Graph& graph, std::span<const NodeId> matched, const Draft::Node& replacement);

}  // namespace graft
