// Suggests which node a name that the graph lacks was meant to be.
#pragma once

#include <span>
#include <string_view>

namespace graft {

// `names` are in the graph's order. Empty if none is near.
std::string_view NearestNodeName(std::string_view name, std::span<const std::string_view> names);

}  // namespace graft
