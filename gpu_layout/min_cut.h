// The minimum cut of a directed network.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace graft::layout {

inline constexpr int kSource = 0;
inline constexpr int kSink = 1;

struct Pipe {
  int from;
  int to;
  int64_t capacity;
  int64_t reverse_capacity = 0;
};

// For each vertex, whether it is on the sink's side. Of all minimum cuts, this one has the fewest there.
std::vector<bool> MinimumCut(int num_vertices, std::span<const Pipe> pipes);

}  // namespace graft::layout
