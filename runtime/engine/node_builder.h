// Drafts the ops of a replacement: infers their type and length attrs, and converts values to what they need.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "runtime/engine/draft.h"

namespace graft {

class NodeBuilder {
 public:
  // `matched` lists the nodes that the current rule has matched.
  NodeBuilder(Draft& draft, const std::vector<NodeId>& matched);

  // `inputs` has one value for each OpDef input. Each of these returns unknown, with a reason, if no such node can be.
  Value Build(OpId op, std::span<const Value> inputs, std::span<const NamedValue> attrs);
  Value With(NodeId node, std::span<const NamedValue> attrs);

  // A tensor as it is or widened; any other value as a constant.
  std::optional<Tensor> ToTensor(Value value, DType type);

 private:
  uint64_t InputSignature(std::span<const Value> inputs);
  Value AddNode(const Kind& kind);
  bool SetAttrs(const OpSchema& schema, std::span<const NamedValue> attrs);
  bool InferAttrs(const OpSchema& schema, std::span<const Value> inputs);
  void InferFromTensor(const AttrDef& attr, Value& inferred, DType type);
  bool ConvertInputs(const OpSchema& schema, std::span<const Value> inputs);
  ValueId InternAttr(Value value);
  const Kind* InternKind(OpId op, const OpSchema& schema);
  bool IsValid(const Kind& kind);
  Value ToAttr(Value value, Value::Type type, DType element_type);
  Value ToAttr(Value value, const AttrDef& attr, DType element_type);

  Draft& draft_;
  Reason& reason_;
  const std::vector<NodeId>& matched_;
  // The node being built. These are members so that their memory is reused.
  std::vector<Value> attrs_;
  std::vector<NamedValue> undeclared_;
  std::vector<ValueId> attr_ids_;
  std::vector<Tensor> inputs_;
  // By an attr's position: the last value there. One rule after another mostly builds nodes that are much alike.
  std::array<ValueId, 16> recent_ids_;
  std::vector<bool> valid_kinds_;
  // By op: the kind last inferred for it from its inputs' dtypes alone.
  struct Inferred {
    uint64_t signature = 0;
    const Kind* kind = nullptr;
  };
  std::vector<Inferred> inferred_;
};

}  // namespace graft
