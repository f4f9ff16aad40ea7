// An op with its attrs. A large graph has few distinct kinds, so all that follows from them is worked out once.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/graph/value_table.h"
#include "schema/op_schema.h"
#include "schema/op_table.h"

namespace graft {

// An attr that the op's signature does not declare. Its name is an interned string.
struct ExtraAttr {
  ValueId name;
  ValueId value;

  friend bool operator==(ExtraAttr, ExtraAttr) = default;
};

struct Kind {
  uint32_t id = 0;  // Dense within a module, for side tables.
  OpId op = 0;
  OpFacts facts = 0;  // The op's, corrected for these attrs. A called function's effects are not included.
  // The op is known, and each declared attr has a value or default of its type. Only then are the counts, ranges and
  // types below set. A placeholder attr makes a kind irregular.
  bool regular = false;
  // It has an attr whose loss matters: one that is not inferred, at its default, internal or about its result.
  bool has_significant_attrs = false;
  // It has an attr that starts with an underscore and is not a hint.
  bool has_internal_attrs = false;
  int num_inputs = 0;
  int num_outputs = 0;
  const OpSchema* schema = nullptr;   // Null for an unknown op.
  std::span<const ValueId> attrs;     // One for each attr of `schema`, kAbsent where left out.
  std::span<const ExtraAttr> extras;  // Sorted by name.
  // Where each OpDef input or output starts among the flat ones, and then their total.
  std::span<const int> input_starts;
  std::span<const int> output_starts;
  const ValueTable* values = nullptr;

  bool Is(OpFacts any_of) const { return (facts & any_of) != 0; }

  // The attr's value, else its default (marked implicit), else unknown.
  Value attr(std::string_view name) const;
  Value attr_at(int index) const {
    return attrs[index] == kAbsent ? schema->attrs[index].default_value.AsImplicit() : (*values)[attrs[index]];
  }
  // The attrs that are set, declared ones first.
  std::vector<NamedValue> ListAttrs() const;
  // Whether declared attr `index` counts towards has_significant_attrs.
  bool IsSignificant(int index) const {
    const AttrDef& attr = schema->attrs[index];
    if (attrs[index] == kAbsent || attr.is_inferred || attr.describes_result) return false;
    const Value value = (*values)[attrs[index]];
    return !attr.default_value.known() || !(value.IsCopyOf(attr.default_value) || Identical(value, attr.default_value));
  }

  // By flat index, without ref-ness. kInvalid where not known.
  DType input_type(int index) const;
  DType output_type(int port) const { return port == 0 ? first_output_type : LaterOutputType(port); }
  bool output_is_ref(int port) const;

  DType first_output_type = DType::kInvalid;

 private:
  DType LaterOutputType(int port) const;
};

// Whether it has the pair of attrs that a stateful random op has, and whether either is set. Unset, they are 0.
bool TakesSeeds(const Kind& kind);
bool IsSeeded(const Kind& kind);

class KindTable {
 public:
  KindTable(const OpTable& ops, ValueTable& values, Arena& arena);
  ~KindTable();

  // `attrs` has one entry for each declared attr of the op. `extras` are sorted by name.
  const Kind& Intern(OpId op, std::span<const ValueId> attrs, std::span<const ExtraAttr> extras);
  // Attrs in any order. Of two with one name the last counts, and an unknown value removes the attr.
  const Kind& Make(OpId op, Items<NamedValue> attrs, Arena* donor = nullptr);
  const Kind& With(const Kind& kind, Items<NamedValue> changes, Arena* donor = nullptr);
  // A Const of this value.
  const Kind& MakeConst(const Constant& constant, Arena* donor = nullptr);

  // One kind for all that mean the same: defaults are filled in, hints are dropped, large constants are compared.
  const Kind& Canonical(const Kind& kind);

  size_t size() const { return kinds_.size(); }
  const Kind& operator[](size_t id) const { return *kinds_[id]; }
  // The union of all kinds' facts: a quick way to rule a hazard out for the whole module.
  OpFacts all_facts() const { return all_facts_; }

 private:
  struct Index;

  const OpTable& ops_;
  ValueTable& values_;
  Arena& arena_;
  std::vector<const Kind*> kinds_;
  OpFacts all_facts_ = 0;
  std::unique_ptr<Index> index_;
};

}  // namespace graft
