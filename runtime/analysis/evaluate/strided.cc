#include "runtime/analysis/evaluate/strided.h"

#include <algorithm>
#include <cstring>

namespace graft {
namespace {

template <int64_t kSize>
void CopySized(char* __restrict to, const char* __restrict from, int64_t stride, int64_t count) {
  if (stride == 0) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + (i * kSize), from, kSize);
  } else {
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + (i * kSize), from + (i * stride * kSize), kSize);
  }
}

}  // namespace

void CopyElements(char* to, const char* from, int64_t stride, int64_t count, int64_t size) {
  if (stride == 1) {
    std::memcpy(to, from, count * size);
    return;
  }
  switch (size) {
    case 1:
      return CopySized<1>(to, from, stride, count);
    case 2:
      return CopySized<2>(to, from, stride, count);
    case 4:
      return CopySized<4>(to, from, stride, count);
    case 8:
      return CopySized<8>(to, from, stride, count);
    default:
      return CopySized<16>(to, from, stride, count);
  }
}

View View::Whole(std::span<const int64_t> dims) {
  View view{Dims(dims.begin(), dims.end()), Dims(dims.size(), 0)};
  // The other dims of an empty array may overflow.
  int64_t stride = Product(dims) == 0 ? 0 : 1;
  for (size_t axis = dims.size(); axis-- > 0;) {
    view.strides[axis] = stride;
    stride *= dims[axis];
  }
  return view;
}

View View::Broadcasting(std::span<const int64_t> from, std::span<const int64_t> to) {
  View view = Whole(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) view.strides[axis] = 0;
  }
  view.strides.insert(view.strides.begin(), to.size() - from.size(), 0);
  view.sizes.assign(to.begin(), to.end());
  return view;
}

ViewReader::ViewReader(const char* elements, int64_t element_size, const View& view)
    : elements_(elements), element_size_(element_size), view_{.offset = view.offset} {
  for (size_t axis = Product(view.sizes) == 0 ? 0 : view.sizes.size(); axis-- > 0;) {
    if (view.sizes[axis] == 1) continue;
    if (!view_.sizes.empty() && view.strides[axis] == view_.strides.back() * view_.sizes.back()) {
      view_.sizes.back() *= view.sizes[axis];
    } else {
      view_.AddAxis(view.sizes[axis], view.strides[axis]);
    }
  }
  if (view_.sizes.empty()) view_.AddAxis(1, 1);
  position_.assign(view_.sizes.size(), 0);
}

void ViewReader::StartAt(int64_t index) {
  for (size_t axis = 0; index != 0; index /= view_.sizes[axis++]) {
    position_[axis] = index % view_.sizes[axis];
    view_.offset += position_[axis] * view_.strides[axis];
  }
}

void ViewReader::Advance(int64_t count) {
  for (size_t axis = 0; axis < position_.size(); ++axis, count = 1) {
    position_[axis] += count;
    view_.offset += count * view_.strides[axis];
    if (position_[axis] < view_.sizes[axis]) return;
    view_.offset -= position_[axis] * view_.strides[axis];
    position_[axis] = 0;
  }
}

int64_t ViewReader::ReadTransposedRows(int64_t limit, char* to) {
  constexpr int64_t kTile = 32;
  const int64_t width = view_.sizes[0];
  const int64_t stride = view_.strides[0];
  if (stride < kTile || position_.size() < 2 || position_[0] != 0 || view_.strides[1] != 1) return 0;
  const int64_t rows = std::min({kTile, limit / width, view_.sizes[1] - position_[1]});
  for (int64_t column = 0; column < width; column += kTile) {
    for (int64_t row = 0; row < rows; ++row) {
      CopyElements(to + (((row * width) + column) * element_size_),
                   elements_ + ((view_.offset + row + (column * stride)) * element_size_), stride,
                   std::min(kTile, width - column), element_size_);
    }
  }
  for (int64_t row = 0; row < rows; ++row) Advance(width);
  return rows * width;
}

void ViewReader::Read(int64_t count, char* to) {
  while (count > 0) {
    if (const int64_t copied = ReadTransposedRows(count, to); copied != 0) {
      to += copied * element_size_;
      count -= copied;
      continue;
    }
    const int64_t run = std::min(count, view_.sizes[0] - position_[0]);
    CopyElements(to, elements_ + (view_.offset * element_size_), view_.strides[0], run, element_size_);
    Advance(run);
    to += run * element_size_;
    count -= run;
  }
}

const char* ViewReader::Next(int64_t count, char* scratch) {
  if (view_.strides[0] != 1 || count > view_.sizes[0] - position_[0]) {
    Read(count, scratch);
    return scratch;
  }
  const char* run = elements_ + (view_.offset * element_size_);
  Advance(count);
  return run;
}

}  // namespace graft
