#include "gpu_layout/turn.h"

namespace graft::layout {

std::span<const int64_t> TurnOrder(Layout to, int rank) {
  static constexpr int64_t kOrders[2][3][kMaxImageRank] = {
      {{0, 2, 1}, {0, 2, 3, 1}, {0, 2, 3, 4, 1}},
      {{0, 2, 1}, {0, 3, 1, 2}, {0, 4, 1, 2, 3}},
  };
  return {kOrders[static_cast<int>(to)][rank - kMinImageRank], static_cast<size_t>(rank)};
}

Axes ImageDims(const TensorInfo& tensor, int rank) {
  Axes dims;
  for (int back = rank; back > 0; --back) dims.push_back(tensor.ranked() && back > tensor.rank ? 1 : tensor.dim(-back));
  return dims;
}

Axes TurnedDims(std::span<const Dim> dims, Layout to) {
  Axes turned;
  for (const int64_t axis : TurnOrder(to, static_cast<int>(dims.size()))) turned.push_back(dims[axis]);
  return turned;
}

bool MovesData(std::span<const Dim> dims, Layout to) {
  int64_t previous = -1;
  for (const int64_t axis : TurnOrder(to, static_cast<int>(dims.size()))) {
    if (dims[axis] == 1) continue;
    if (axis < previous) return true;
    previous = axis;
  }
  return false;
}

}  // namespace graft::layout
