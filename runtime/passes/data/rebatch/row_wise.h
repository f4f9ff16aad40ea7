// Proves that a function of a batch works on each row alone, so that it gives the same rows for any batch size.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "runtime/engine/pass_context.h"
#include "runtime/passes/data/stages.h"

namespace graft::data {

// `shapes` are those of the batches that `map` is given. Nothing if the proof holds, else what is in its way.
std::optional<std::string> WhyNotRowWise(PassContext& context, Place map, std::span<const Value> shapes);

}  // namespace graft::data
