// What is certain about a tensor before the graph runs: its shape and, for a small integer tensor, its elements.
#pragma once

#include <cstdint>
#include <span>

#include "schema/arena.h"
#include "schema/value.h"

namespace graft {

// A dimension's size or an integer element: a number, kUnknownDim, or a symbol. A symbol stands for the size of some
// dimension, so it is never negative, and equal symbols are equal sizes in any one run of the graph.
using Dim = int64_t;
inline constexpr Dim kUnknownDim = INT64_MIN;
inline constexpr Dim kLastSymbol = kUnknownDim + (int64_t{1} << 48);

constexpr bool IsKnown(Dim dim) { return dim > kLastSymbol; }
constexpr bool SameDim(Dim a, Dim b) { return a == b && a != kUnknownDim; }
bool AllKnown(std::span<const Dim> dims);

// Each gives kUnknownDim on overflow, and where the answer is neither a number nor one of the operands.
Dim AddDims(Dim a, Dim b);
Dim MultiplyDims(Dim a, Dim b);
Dim Product(std::span<const Dim> dims);

// TensorFlow's limit.
inline constexpr int kMaxRank = 254;
// The elements of larger tensors are not tracked.
inline constexpr int kMaxTrackedValues = 64;

// Points into an arena. The default is a tensor of which nothing is known.
struct TensorInfo {
  bool ranked() const { return rank >= 0; }
  bool fully_shaped() const { return ranked() && AllKnown(dims()); }
  // Empty if unranked.
  std::span<const Dim> dims() const { return {dim_data, static_cast<size_t>(ranked() ? rank : 0)}; }
  // A negative axis counts from the end. Unknown for an axis that the tensor may lack.
  Dim dim(int64_t axis) const {
    return axis >= -rank && axis < rank ? dim_data[axis < 0 ? axis + rank : axis] : kUnknownDim;
  }
  Dim num_elements() const { return ranked() ? Product(dims()) : kUnknownDim; }

  // Only a fully shaped int32 or int64 tensor has values. They are row-major, and some may not be known.
  bool has_values() const { return num_values >= 0; }
  bool fully_valued() const { return has_values() && AllKnown(values()); }
  std::span<const Dim> values() const { return {value_data, static_cast<size_t>(has_values() ? num_values : 0)}; }
  Dim value(int64_t index) const { return index < num_values ? value_data[index] : kUnknownDim; }

  TensorInfo ShapeOnly() const { return {.dim_data = dim_data, .rank = rank, .shape_symbol = shape_symbol}; }

  const Dim* dim_data = nullptr;
  const Dim* value_data = nullptr;
  const TensorInfo* variable =
      nullptr;  // Of a resource handle: its variable's declared shape, or that of a table's values.
  int16_t rank = -1;
  int16_t num_values = -1;
  uint32_t shape_symbol = 0;  // Unranked tensors with the same one, other than 0, have the same shape.
};

// Points at the constant's own dims.
TensorInfo DescribeConstant(const Constant& constant, Arena& arena);
// The reverse, for a fully valued tensor of type int32 or int64.
Constant ToConstant(const TensorInfo& info, DType type, Arena& arena);
// From a shape Value. Anything else is unranked.
TensorInfo DescribeShape(Value shape, Arena& arena);
Value ToShapeValue(const TensorInfo& info, Arena& arena);

// Each of these is true only if it holds in every run.
bool SameShape(const TensorInfo& a, const TensorInfo& b);
// Broadcasting `operand` against `target` gives `target`'s shape.
bool BroadcastsInto(const TensorInfo& operand, const TensorInfo& target);
// All that `general` claims, `specific` claims too.
bool Covers(const TensorInfo& general, const TensorInfo& specific);

// What is certain about a tensor that may be either.
TensorInfo Join(const TensorInfo& a, const TensorInfo& b, Arena& arena);

}  // namespace graft
