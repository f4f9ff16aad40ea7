#include "runtime/analysis/op_shapes/inference.h"

#include <algorithm>

namespace graft {

bool Unify(Dim& dim, Dim other) {
  if (IsKnown(dim)) return !IsKnown(other) || dim == other;
  if (IsKnown(other) || dim == kUnknownDim) dim = other;
  return true;
}

bool Broadcast(Dims& dims, std::span<const Dim> other) {
  if (other.size() > dims.size()) dims.insert(dims.begin(), other.size() - dims.size(), 1);
  Dim* dim = dims.data() + (dims.size() - other.size());
  for (const Dim size : other) {
    if (*dim == 1) {
      *dim = size;
    } else if (size != 1 && size != *dim) {
      if (IsKnown(size) && IsKnown(*dim)) return false;
      if (!IsKnown(*dim)) *dim = IsKnown(size) ? size : kUnknownDim;
    }
    ++dim;
  }
  return true;
}

std::string_view Inference::Text(std::string_view attr) const {
  const Value value = kind.attr(attr);
  return value.is(Value::Type::kString) ? value.text() : std::string_view();
}

std::optional<Dims> Inference::Vector(int index) const {
  const TensorInfo& vector = in(index);
  if (vector.rank != 1 || !IsKnown(vector.dim(0)) || vector.dim(0) > kMaxRank) return std::nullopt;
  if (!vector.has_values()) return Dims(vector.dim(0), kUnknownDim);
  return Dims(vector.values().begin(), vector.values().end());
}

void Inference::Set(int port, Items<Dim> dims) {
  if (dims.size() > kMaxRank || std::ranges::any_of(dims, [](Dim dim) { return IsKnown(dim) && dim < 0; })) return;
  outputs[port] = {.dim_data = arena.CopyArray<Dim>(dims).data(), .rank = static_cast<int16_t>(dims.size())};
}

void Inference::SetValues(int port, Items<Dim> dims, Items<Dim> values) {
  Set(port, dims);
  const DType type = kind.output_type(port);
  if (values.size() > kMaxTrackedValues || (type != DType::kInt32 && type != DType::kInt64)) return;
  const auto overflows = [](Dim value) { return IsKnown(value) && value != static_cast<int32_t>(value); };
  if (type == DType::kInt32 && std::ranges::any_of(values, overflows)) return;
  outputs[port].value_data = arena.CopyArray<Dim>(values).data();
  outputs[port].num_values = static_cast<int16_t>(values.size());
}

void ShapeTable::Add(ShapeFunction function, std::initializer_list<OpId> ops) {
  for (const OpId op : ops) {
    if (op >= functions_.size()) functions_.resize(op + 1);
    functions_[op] = function;
  }
}

}  // namespace graft
