#include "runtime/graph/kind.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "absl/hash/hash.h"
#include "runtime/graph/id_index.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

using Type = Value::Type;

// Far above any real list input or output, and below the spelled ports.
constexpr int64_t kMaxFlatArgs = 1 << 28;

template <typename T>
std::string_view BytesOf(std::span<const T> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

size_t HashOf(OpId op, std::span<const ValueId> attrs, std::span<const ExtraAttr> extras) {
  return absl::HashOf(op, BytesOf(attrs), BytesOf(extras));
}

bool IsMadeOf(const Kind& kind, OpId op, std::span<const ValueId> attrs, std::span<const ExtraAttr> extras) {
  return kind.op == op && std::ranges::equal(kind.attrs, attrs) && std::ranges::equal(kind.extras, extras);
}

bool HasType(Value value, const AttrDef& attr) {
  if (!attr.is_list) return value.known() && value.is(attr.type);
  return value.is(Type::kList) && (value.items().empty() || value.items().front().is(attr.type));
}

bool NamesFunction(Value value) {
  return value.is(Type::kFunc) || (value.is(Type::kList) && !value.items().empty() && value.items()[0].is(Type::kFunc));
}

// Empty if a list's length is out of range.
std::span<const int> ArgStarts(const Kind& kind, std::span<const ArgDef> args, Arena& arena) {
  const std::span<int> starts = arena.Allocate<int>(args.size() + 1);
  starts[0] = 0;
  for (size_t i = 0; i < args.size(); ++i) {
    const int64_t length = args[i].number_attr >= 0      ? kind.attr_at(args[i].number_attr).integer()
                           : args[i].type_list_attr >= 0 ? std::ssize(kind.attr_at(args[i].type_list_attr).items())
                                                         : 1;
    if (length < 0 || length > kMaxFlatArgs - starts[i]) return {};
    starts[i + 1] = starts[i] + static_cast<int>(length);
  }
  return starts;
}

int ArgAt(std::span<const int> starts, int flat_index) {
  return static_cast<int>(std::ranges::upper_bound(starts, flat_index) - starts.begin()) - 1;
}

DType TypeAt(const Kind& kind, std::span<const ArgDef> args, std::span<const int> starts, int flat_index) {
  const int index = ArgAt(starts, flat_index);
  const ArgDef& arg = args[index];
  if (arg.type_attr >= 0) return kind.attr_at(arg.type_attr).dtype();
  if (arg.type_list_attr >= 0) return kind.attr_at(arg.type_list_attr).items()[flat_index - starts[index]].dtype();
  return arg.type;
}

// Kinds of one op often differ only in a name, a function or a constant, and then `sibling` has most of the answer.
void DeriveSignature(Kind& kind, const Kind* sibling, Arena& arena) {
  const bool has_sibling = sibling != nullptr && sibling->regular;
  bool same_lengths = has_sibling;
  for (size_t i = 0; i < kind.attrs.size(); ++i) {
    if (has_sibling && kind.attrs[i] == sibling->attrs[i]) continue;
    const AttrDef& attr = kind.schema->attrs[i];
    if (!HasType(kind.attr_at(static_cast<int>(i)), attr)) return;
    same_lengths &= attr.type != (attr.is_list ? Type::kDType : Type::kInt);
  }
  const std::span<const int> input_starts =
      same_lengths ? sibling->input_starts : ArgStarts(kind, kind.schema->inputs, arena);
  const std::span<const int> output_starts =
      same_lengths ? sibling->output_starts : ArgStarts(kind, kind.schema->outputs, arena);
  if (input_starts.empty() || output_starts.empty()) return;
  kind.regular = true;
  kind.input_starts = input_starts;
  kind.output_starts = output_starts;
  kind.num_inputs = input_starts.back();
  kind.num_outputs = output_starts.back();
  if (kind.num_outputs > 0) kind.first_output_type = BaseType(TypeAt(kind, kind.schema->outputs, output_starts, 0));
}

void DeriveFacts(Kind& kind) {
  const ValueTable& values = *kind.values;
  kind.facts = kind.schema != nullptr ? kind.schema->facts : fact::kOpaque | fact::kEffects;
  for (int i = 0; i < std::ssize(kind.attrs) && !kind.has_significant_attrs; ++i)
    kind.has_significant_attrs = kind.IsSignificant(i);
  for (const ExtraAttr extra : kind.extras) {
    if (NamesFunction(values[extra.value])) kind.facts |= fact::kCallsFunction;
    const std::string_view name = values[extra.name].text();
    if (!name.starts_with('_')) {
      kind.has_significant_attrs = true;
      continue;
    }
    const InternalAttr internal = ClassifyInternalAttr(name);
    kind.has_internal_attrs |= internal != InternalAttr::kHint;
    if (internal == InternalAttr::kGradientMarker) kind.facts |= fact::kGradientMarker;
  }
  // A function given as a placeholder, or in a form that cannot be read, may do anything.
  if (kind.Is(fact::kCallsFunction) && !kind.regular) kind.facts |= fact::kEffects;
  if (kind.Is(fact::kCommutative) && !(kind.num_inputs == 2 && CommutesFor(kind.schema->name, kind.input_type(0)))) {
    kind.facts &= ~OpFacts{fact::kCommutative};
  }
}

}  // namespace

Value Kind::attr(std::string_view name) const {
  if (const int index = schema != nullptr ? schema->FindAttr(name) : -1; index >= 0) return attr_at(index);
  for (const ExtraAttr extra : extras) {
    if ((*values)[extra.name].text() == name) return (*values)[extra.value];
  }
  return {};
}

std::vector<NamedValue> Kind::ListAttrs() const {
  std::vector<NamedValue> list;
  list.reserve(attrs.size() + extras.size());
  for (size_t i = 0; i < attrs.size(); ++i) {
    if (attrs[i] != kAbsent) list.push_back({schema->attrs[i].name, (*values)[attrs[i]]});
  }
  for (const ExtraAttr extra : extras) list.push_back({(*values)[extra.name].text(), (*values)[extra.value]});
  return list;
}

DType Kind::input_type(int index) const {
  return index >= 0 && index < num_inputs ? BaseType(TypeAt(*this, schema->inputs, input_starts, index))
                                          : DType::kInvalid;
}

DType Kind::LaterOutputType(int port) const {
  return port >= 0 && port < num_outputs ? BaseType(TypeAt(*this, schema->outputs, output_starts, port))
                                         : DType::kInvalid;
}

bool Kind::output_is_ref(int port) const {
  if (!Is(fact::kRefOutput)) return false;
  return port < 0 || port >= num_outputs || schema->outputs[ArgAt(output_starts, port)].is_ref;
}

bool TakesSeeds(const Kind& kind) { return kind.regular && kind.schema->FindAttr("seed2") >= 0; }

bool IsSeeded(const Kind& kind) {
  const auto is_set = [](Value seed) { return seed.known() && !Identical(seed, Value::Int(0)); };
  return is_set(kind.attr("seed")) || is_set(kind.attr("seed2"));
}

struct KindTable::Index {
  IdIndex ids;
  uint32_t num_indexed = 0;
  ValueId first_unused_value = 0;      // No kind has this one, or any later one, for a declared attr.
  std::vector<const Kind*> newest;     // By op.
  std::vector<const Kind*> canonical;  // By id, once asked for.
};

KindTable::KindTable(const OpTable& ops, ValueTable& values, Arena& arena)
    : ops_(ops), values_(values), arena_(arena), index_(std::make_unique<Index>()) {}
KindTable::~KindTable() = default;

const Kind& KindTable::Intern(OpId op, std::span<const ValueId> attrs, std::span<const ExtraAttr> extras) {
  const auto matches = [&](uint32_t id) { return IsMadeOf(*kinds_[id], op, attrs, extras); };
  const auto add = [&] {
    Kind& kind = *arena_.New(Kind{.id = static_cast<uint32_t>(kinds_.size()),
                                  .op = op,
                                  .schema = ops_.schema(op),
                                  .attrs = arena_.CopyArray(attrs),
                                  .extras = arena_.CopyArray(extras),
                                  .values = &values_});
    if (op >= index_->newest.size()) index_->newest.resize(op + 1);
    if (kind.schema != nullptr) DeriveSignature(kind, index_->newest[op], arena_);
    index_->newest[op] = &kind;
    DeriveFacts(kind);
    all_facts_ |= kind.facts;
    kinds_.push_back(&kind);
    return kind.id;
  };
  // A kind with a new name or constant is new itself. It is indexed only once another is looked for.
  const ValueId was_unused = index_->first_unused_value;
  // kAbsent wraps round to 0.
  for (const ValueId id : attrs) index_->first_unused_value = std::max(index_->first_unused_value, id + 1);
  if (index_->first_unused_value != was_unused) return *kinds_[add()];
  for (uint32_t id = index_->num_indexed; id < kinds_.size(); ++id)
    index_->ids.Add(HashOf(kinds_[id]->op, kinds_[id]->attrs, kinds_[id]->extras), id);
  const uint32_t id = index_->ids.FindOrAdd(HashOf(op, attrs, extras), matches, add);
  index_->num_indexed = static_cast<uint32_t>(kinds_.size());
  return *kinds_[id];
}

const Kind& KindTable::Make(OpId op, Items<NamedValue> attrs, Arena* donor) {
  const OpSchema* schema = ops_.schema(op);
  const absl::InlinedVector<ValueId, 16> none(schema != nullptr ? schema->attrs.size() : 0, kAbsent);
  return With(Kind{.op = op, .schema = schema, .attrs = none}, attrs, donor);
}

const Kind& KindTable::With(const Kind& kind, Items<NamedValue> changes, Arena* donor) {
  absl::InlinedVector<ValueId, 16> attrs(kind.attrs.begin(), kind.attrs.end());
  absl::InlinedVector<ExtraAttr, 4> extras(kind.extras.begin(), kind.extras.end());
  for (const auto& [name, value] : changes) {
    const ValueId id = value.known() ? values_.Intern(value, donor) : kAbsent;
    if (const int index = kind.schema != nullptr ? kind.schema->FindAttr(name) : -1; index >= 0) {
      attrs[index] = id;
      continue;
    }
    const ValueId name_id = values_.InternString(name);
    auto* place =
        std::ranges::lower_bound(extras, name, {}, [this](ExtraAttr extra) { return values_[extra.name].text(); });
    if (place != extras.end() && place->name == name_id) place = extras.erase(place);
    if (id != kAbsent) extras.insert(place, {name_id, id});
  }
  return Intern(kind.op, attrs, extras);
}

const Kind& KindTable::MakeConst(const Constant& constant, Arena* donor) {
  return Make(op::kConst, {{"dtype", Value::Of(constant.dtype)}, {"value", Value::Of(&constant)}}, donor);
}

const Kind& KindTable::Canonical(const Kind& kind) {
  std::vector<const Kind*>& canonical = index_->canonical;
  if (kind.id >= canonical.size()) canonical.resize(kinds_.size());
  if (canonical[kind.id] != nullptr) return *canonical[kind.id];

  // Defaults are spelled out rather than dropped, since most files have them and then no new kind is needed.
  absl::InlinedVector<ValueId, 16> attrs(kind.attrs.begin(), kind.attrs.end());
  for (size_t i = 0; i < attrs.size(); ++i) {
    if (attrs[i] != kAbsent) {
      attrs[i] = values_.Canonical(attrs[i]);
    } else if (const Value default_value = kind.schema->attrs[i].default_value; default_value.known()) {
      attrs[i] = values_.Intern(default_value);
    }
  }
  absl::InlinedVector<ExtraAttr, 4> extras;
  for (const ExtraAttr extra : kind.extras) {
    if (ClassifyInternalAttr(values_[extra.name].text()) == InternalAttr::kHint) continue;
    extras.push_back({extra.name, values_.Canonical(extra.value)});
  }
  const bool unchanged = IsMadeOf(kind, kind.op, attrs, extras);
  return *(canonical[kind.id] = unchanged ? &kind : &Intern(kind.op, attrs, extras));
}

}  // namespace graft
