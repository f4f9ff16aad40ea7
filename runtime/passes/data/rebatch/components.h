// The components of a dataset's elements: which are ragged or sparse, and how they are packed into variants.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/passes/data/stages.h"

namespace graft::data {

// What a ragged or sparse tensor is unpacked with.
struct Encoding {
  DType values = DType::kInvalid;
  DType splits = DType::kInvalid;
  int64_t ragged_rank = 0;

  friend bool operator==(Encoding, Encoding) = default;
};

struct Component {
  enum Form : uint8_t {
    kRows,    // A dense tensor, or a variant for each example.
    kRagged,  // One variant for the whole.
    kSparse,  // Three variants for the whole, or for each example.
    kOpaque,  // Variants of which nothing is known.
  };

  // Whether a part of its batch may be narrower than the whole.
  bool may_narrow() const { return width_varies && (form == kSparse || (form == kRows && may_be_sparse)); }

  DType type = DType::kInvalid;
  Value shape = Value::UnrankedShape();
  Form form = kRows;
  Encoding encoding;
  bool may_be_sparse = false;  // Its rows were kOpaque examples, and only running it will tell.
  bool width_varies = false;   // If it is sparse, its examples may differ in width. A batch is as wide as its widest.
  std::optional<int64_t> batch_size;  // Of the batch stage that it comes from.
};

// As far as the stage's attrs say.
std::vector<Component> DeclaredComponents(const Kind& kind);

// Takes all but the declared types and shapes. A rank that `from` does not know stays unknown.
void Inherit(std::vector<Component>& components, const std::vector<Component>& from);

// What holds of a component that may be either.
void Join(Component& into, const Component& other);

// Makes the component of an example that of a batch. Its shape stays as it is.
void Stack(Component& component);

std::optional<int64_t> CommonBatchSize(const std::vector<Component>& components);

// For the stages that pack ragged or sparse tensors themselves, or take sparse ones apart.
void ReadPacking(Place stage, const std::vector<Component>& input, std::vector<Component>& components);

}  // namespace graft::data
