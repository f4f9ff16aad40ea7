// An op's signature: its OpDef, in a form that needs no Protobuf header.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "schema/op_facts.h"
#include "schema/value.h"

namespace graft {

struct ArgDef {
  std::string_view name;
  DType type = DType::kInvalid;  // Set where the type is fixed.
  // Indices into OpSchema::attrs, or -1.
  int type_attr = -1;
  int number_attr = -1;
  int type_list_attr = -1;
  bool is_ref = false;

  bool is_list() const { return number_attr >= 0 || type_list_attr >= 0; }
};

struct AttrDef {
  std::string_view name;
  Value::Type type = Value::Type::kUnknown;  // Of the value, or of each item.
  bool is_list = false;
  bool is_inferred = false;       // The inputs determine it, as they do T and N.
  bool describes_result = false;  // See DescribesResult.
  Value default_value;            // Unknown if the attr is required.
  std::span<const Value> allowed;
  std::optional<int64_t> minimum;  // Of an int, or of a list's length.

  // Whether `value`, which has the right type, is within `allowed` and `minimum`.
  bool Allows(Value value) const;
};

struct OpSchema {
  std::string_view name;
  std::span<const ArgDef> inputs;
  std::span<const ArgDef> outputs;
  std::span<const AttrDef> attrs;
  OpFacts facts = 0;
  int only_func_attr = -1;  // Set if just one attr is of functions, and it is not a list.

  // Each returns an index, or -1.
  int FindInput(std::string_view wanted) const { return Find(inputs, wanted); }
  int FindOutput(std::string_view wanted) const { return Find(outputs, wanted); }
  int FindAttr(std::string_view wanted) const { return Find(attrs, wanted); }
  // The same, but looks from `likely` on first.
  int FindAttr(std::string_view wanted, int likely) const {
    const int index = Find(attrs.subspan(likely), wanted);
    return index >= 0 ? likely + index : FindAttr(wanted);
  }

 private:
  template <typename Def>
  static int Find(std::span<const Def> defs, std::string_view wanted) {
    for (size_t i = 0; i < defs.size(); ++i) {
      if (defs[i].name == wanted) return static_cast<int>(i);
    }
    return -1;
  }
};

}  // namespace graft
