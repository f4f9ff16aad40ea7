// Ops that only copy elements, and so are exact in every dtype.
#include <algorithm>
#include <cstring>

#include "runtime/analysis/evaluate/kernel.h"
#include "runtime/analysis/evaluate/strided.h"
#include "runtime/analysis/op_shapes/strided_slice.h"
#include "runtime/threads/parts.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

template <int kInput>
bool Share(Evaluation& e) {
  e.Share(0, kInput);
  return true;
}

bool Fill(Evaluation& e) { return e.in(1).dims.empty() && Share<1>(e); }

bool CopyView(Evaluation& e, int port, int index, const View& view) {
  if (IsSplat(e.in(index))) {
    e.Share(port, index);
    return true;
  }
  const char* from = e.Elements(index);
  char* to = e.Allocate(port);
  if (from == nullptr || to == nullptr) return false;
  const int64_t size = ElementSize(e.out(port).dtype);
  ForEachPart(e.out(port).num_elements(), kBytesPerThread / size, [&](int64_t begin, int64_t end) {
    ViewReader reader(from, size, view);
    reader.StartAt(begin);
    reader.Read(end - begin, to + (begin * size));
  });
  return true;
}

bool Transpose(Evaluation& e) {
  const View whole = View::Whole(e.in(0).dims);
  View view;
  for (int i = 0; i < std::ssize(whole.sizes); ++i) {
    const int64_t axis = e.Integer(1, i);
    if (axis < 0) return false;
    view.AddAxis(whole.sizes[axis], whole.strides[axis]);
  }
  return CopyView(e, 0, 0, view);
}

bool BroadcastTo(Evaluation& e) {
  if (!BroadcastsInto(e.shapes().in(0), e.shapes().outputs[0])) return false;
  return CopyView(e, 0, 0, View::Broadcasting(e.in(0).dims, e.out().dims));
}

bool Tile(Evaluation& e) {
  const View whole = View::Whole(e.in(0).dims);
  View view;
  for (int axis = 0; axis < std::ssize(whole.sizes); ++axis) {
    if (e.Integer(1, axis) < 0) return false;
    view.AddAxis(e.Integer(1, axis), 0);
    view.AddAxis(whole.sizes[axis], whole.strides[axis]);
  }
  return CopyView(e, 0, 0, view);
}

bool Reverse(Evaluation& e) {
  if (e.in(1).dims.size() != 1) return false;
  View view = View::Whole(e.in(0).dims);
  Dims seen(view.sizes.size(), 0);
  for (int64_t i = 0; i < e.in(1).num_elements(); ++i) {
    const auto axis = NormalizeAxis(e.Integer(1, i), static_cast<int>(seen.size()));
    if (!axis || seen[*axis]++ != 0) return false;
    view.offset += (view.sizes[*axis] - 1) * view.strides[*axis];
    view.strides[*axis] = -view.strides[*axis];
  }
  return CopyView(e, 0, 0, view);
}

bool CopyBox(Evaluation& e, std::span<const Dim> begins, std::span<const Dim> steps, std::span<const Dim> sizes) {
  if (!AllKnown(begins) || !AllKnown(steps)) return false;
  View view = View::Whole(e.in(0).dims);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    view.offset += begins[axis] * view.strides[axis];
    view.strides[axis] *= sizes[axis] > 1 ? steps[axis] : 1;
    view.sizes[axis] = sizes[axis];
  }
  return CopyView(e, 0, 0, view);
}

bool Slice(Evaluation& e) {
  const auto begins = e.shapes().Vector(1);
  return begins && CopyBox(e, *begins, Dims(begins->size(), 1), e.out().dims);
}

bool StridedSlice(Evaluation& e) {
  const auto slice = ResolveStridedSlice(e.shapes());
  return slice && CopyBox(e, slice->begins, slice->strides, slice->sizes);
}

// Cuts an input along an axis into the outputs, which lack that axis if it is `dropped`.
bool Cut(Evaluation& e, int index, int axis, bool dropped) {
  View view = View::Whole(e.in(index).dims);
  for (int port = 0; port < e.num_outputs(); ++port) {
    view.sizes[axis] = dropped ? 1 : e.out(port).dims[axis];
    if (!CopyView(e, port, index, view)) return false;
    view.offset += view.sizes[axis] * view.strides[axis];
  }
  return true;
}

int AxisAttr(const Evaluation& e, size_t rank) {
  return NormalizeAxis(e.shapes().Int("axis"), static_cast<int>(rank)).value_or(0);
}

bool Split(Evaluation& e) { return Cut(e, 1, e.Axis(0, e.in(1).dims.size()), false); }
bool SplitV(Evaluation& e) { return Cut(e, 0, e.Axis(2, e.in(0).dims.size()), false); }
bool Unpack(Evaluation& e) { return Cut(e, 0, AxisAttr(e, e.in(0).dims.size()), true); }

// Interleaves `count` inputs, from `first` on, each giving one block for each index of the axes before `axis`.
bool Interleave(Evaluation& e, int first, int count, int axis) {
  if (e.out().num_elements() == 0) return true;
  char* to = e.Allocate(0);
  if (to == nullptr) return false;
  const int64_t size = ElementSize(e.out().dtype);
  const int64_t rows = Product(e.out().dims.first(axis));
  const int64_t row_bytes = e.out().num_elements() / rows * size;
  for (int index = first; index < first + count; ++index) {
    const char* from = e.Elements(index);
    if (from == nullptr) return false;
    const int64_t block = e.in(index).num_elements() / rows * size;
    for (int64_t row = 0; block != 0 && row < rows; ++row)
      std::memcpy(to + (row * row_bytes), from + (row * block), block);
    to += block;
  }
  return true;
}

bool Pack(Evaluation& e) { return Interleave(e, 0, e.num_inputs(), AxisAttr(e, e.out().dims.size())); }
bool Concat(Evaluation& e) { return Interleave(e, 1, e.num_inputs() - 1, e.Axis(0, e.out().dims.size())); }
bool ConcatV2(Evaluation& e) {
  return Interleave(e, 0, e.num_inputs() - 1, e.Axis(e.num_inputs() - 1, e.out().dims.size()));
}

bool Pad(Evaluation& e) {
  const Constant& input = e.in(0);
  const bool has_filler = e.num_inputs() == 3;
  if (has_filler && !e.in(2).dims.empty()) return false;
  if (input.dims.empty()) return Share<0>(e);
  const int64_t size = ElementSize(input.dtype);
  constexpr char kZero[16] = {};
  const char* filler = has_filler ? e.Elements(2) : kZero;
  const char* from = e.Elements(0);
  char* to = e.Allocate(0);
  if (filler == nullptr || from == nullptr || to == nullptr) return false;
  CopyElements(to, filler, 0, e.out().num_elements(), size);
  const Dims strides = View::Whole(e.out().dims).strides;
  const int64_t width = input.dims.back();
  for (int64_t start = 0; start < input.num_elements(); start += width) {
    int64_t offset = 0;
    int64_t rest = start;
    for (int64_t axis = std::ssize(strides); axis-- > 0; rest /= input.dims[axis]) {
      offset += (e.Integer(1, 2 * axis) + (rest % input.dims[axis])) * strides[axis];
    }
    std::memcpy(to + (offset * size), from + (start * size), width * size);
  }
  return true;
}

// Whether every element of the input is an index below `limit`.
bool IndicesBelow(const Evaluation& e, int index, int64_t limit) {
  const int64_t distinct = std::min(e.in(index).num_elements(), e.in(index).num_stored() + 1);
  for (int64_t i = 0; i < distinct; ++i) {
    if (e.Integer(index, i) < 0 || e.Integer(index, i) >= limit) return false;
  }
  return true;
}

bool Gather(Evaluation& e) {
  const std::span<const int64_t> dims = e.in(0).dims;
  const bool has_axis = e.num_inputs() == 3;
  const int axis = has_axis ? e.Axis(2, dims.size()) : 0;
  if ((has_axis && e.shapes().Int("batch_dims") != 0) || !IndicesBelow(e, 1, dims[axis])) return false;
  if (IsSplat(e.in(0)) || e.out().num_elements() == 0) return Share<0>(e);
  const char* from = e.Elements(0);
  char* to = e.Allocate(0);
  if (from == nullptr || to == nullptr) return false;
  const int64_t block = Product(dims.subspan(axis + 1)) * ElementSize(e.out().dtype);
  const int64_t count = e.in(1).num_elements();
  for (int64_t rows = Product(dims.first(axis)); rows > 0; --rows, from += dims[axis] * block) {
    for (int64_t i = 0; i < count; ++i, to += block) std::memcpy(to, from + (e.Integer(1, i) * block), block);
  }
  return true;
}

bool DynamicStitch(Evaluation& e) {
  const int count = e.num_inputs() / 2;
  const int64_t rows = e.out().dims[0];
  char* to = e.Allocate(0);
  if (to == nullptr || e.out().num_elements() == 0) return false;
  const int64_t block = e.out().num_elements() / rows * ElementSize(e.out().dtype);
  std::vector<bool> written(rows);
  for (int index = 0; index < count; ++index) {
    const char* from = e.Elements(count + index);
    if (from == nullptr || !IndicesBelow(e, index, rows)) return false;
    for (int64_t i = 0; i < e.in(index).num_elements(); ++i) {
      written[e.Integer(index, i)] = true;
      std::memcpy(to + (e.Integer(index, i) * block), from + (i * block), block);
    }
  }
  // TensorFlow leaves any other row uninitialized.
  return std::ranges::count(written, false) == 0;
}

// Takes each element from input 1 where the condition, seen through `condition_view`, holds, and else from input 2.
bool Choose(Evaluation& e, const View& condition_view) {
  const int64_t size = ElementSize(e.out().dtype);
  const char* operands[] = {e.Elements(0), e.Elements(1), e.Elements(2)};
  char* to = e.Allocate(0);
  if (to == nullptr || std::ranges::count(operands, nullptr) != 0) return false;
  ViewReader conditions(operands[0], 1, condition_view);
  ViewReader when_true(operands[1], size, View::Broadcasting(e.in(1).dims, e.out().dims));
  ViewReader when_false(operands[2], size, View::Broadcasting(e.in(2).dims, e.out().dims));
  for (int64_t left = e.out().num_elements(); left > 0; --left, to += size) {
    char scratch[16];
    const bool condition = *conditions.Next(1, scratch) != 0;
    when_true.Read(1, condition ? to : scratch);
    when_false.Read(1, condition ? scratch : to);
  }
  return true;
}

bool SelectV2(Evaluation& e) { return Choose(e, View::Broadcasting(e.in(0).dims, e.out().dims)); }

// The condition is a scalar, has the branches' shape, or is a vector along their first axis.
bool Select(Evaluation& e) {
  const std::span<const int64_t> dims = e.out().dims;
  Dims condition(e.in(0).dims.begin(), e.in(0).dims.end());
  if (condition.size() > dims.size() || (condition.size() > 1 && condition.size() < dims.size())) return false;
  if (!std::ranges::equal(condition, dims.first(condition.size()))) return false;
  condition.resize(dims.size(), 1);
  return Choose(e, View::Broadcasting(condition, dims));
}

}  // namespace

void AddMovingKernels(KernelTable& table) {
  const auto moving = [](bool (*run)(Evaluation&), DTypeSet types = dtypes::kMovable) {
    return Kernel{.run = run, .exact = types, .moves = true};
  };
  table.Add({.run = Share<0>, .exact = dtypes::kMovable, .moves = true, .max_rank = kMaxRank},
            {op::kIdentity, op::kEnsureShape, op::kReshape, op::kExpandDims, op::kSqueeze});
  table.Add(moving(Share<0>, dtypes::kPlain), {op::kSnapshot});
  table.Add(moving(Fill), {op::kFill});
  table.Add(moving(Transpose), {op::kTranspose});
  table.Add(moving(BroadcastTo), {op::kBroadcastTo});
  table.Add(moving(Tile, dtypes::kMovable & ~SetOf({DType::kUint16})), {op::kTile});
  table.Add(moving(Reverse), {op::kReverseV2});
  table.Add(moving(Slice), {op::kSlice});
  table.Add(moving(StridedSlice), {op::kStridedSlice});
  table.Add(moving(Split), {op::kSplit});
  table.Add(moving(SplitV), {op::kSplitV});
  table.Add(moving(Unpack), {op::kUnpack});
  table.Add(moving(Pack), {op::kPack});
  table.Add(moving(Concat), {op::kConcat});
  table.Add(moving(ConcatV2), {op::kConcatV2});
  table.Add(moving(Pad), {op::kPad, op::kPadV2});
  table.Add(moving(Gather), {op::kGather, op::kGatherV2});
  table.Add(moving(DynamicStitch), {op::kDynamicStitch});
  table.Add(moving(Select), {op::kSelect});
  table.Add(moving(SelectV2), {op::kSelectV2});
}

}  // namespace graft
