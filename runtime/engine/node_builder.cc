#include "runtime/engine/node_builder.h"

#include <algorithm>

#include "fmt/format.h"
#include "schema/constant.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

using Type = Value::Type;

std::span<const Value> ItemsOf(const ArgDef& arg, const Value& input) {
  return arg.is_list() ? input.items() : std::span<const Value>(&input, 1);
}

// One tensor of a fixed type.
bool IsPlain(const ArgDef& arg) { return arg.type_attr < 0 && !arg.is_list() && !arg.is_ref; }

DType LiteralType(Value value) { return value.is(Type::kConstant) ? value.constant().dtype : NaturalDType(value); }

// A literal takes its attr's default type if that is of its own sort, and otherwise an allowed type that holds it.
DType TypeForLiteral(const AttrDef& attr, Value literal) {
  const DType natural = LiteralType(literal);
  const DType preferred = attr.default_value.known() ? attr.default_value.dtype() : natural;
  if (Widens(natural, preferred) || (IsFloating(natural) && IsFloating(preferred))) return preferred;
  for (const DType type : {natural, preferred, DType::kInt64, DType::kFloat}) {
    if (attr.Allows(Value::Of(type))) return type;
  }
  return natural;
}

// Floats are rounded, and no attr holds an edge or a nested list.
bool FitsAsItIs(Value value, Type type) {
  return value.is(type) && type != Type::kFloat && type != Type::kTensor && type != Type::kList &&
         type != Type::kUnknown;
}

bool FitsAsItIs(Value value, const AttrDef& attr) {
  if (!attr.is_list) return FitsAsItIs(value, attr.type);
  return value.is(Type::kList) &&
         std::ranges::all_of(value.items(), [&](Value item) { return FitsAsItIs(item, attr.type); });
}

// Of a tensor attr that is given as a literal.
DType ElementType(std::span<const NamedValue> attrs) {
  const auto dtype = std::ranges::find(attrs, std::string_view("dtype"), &NamedValue::name);
  return dtype != attrs.end() && dtype->value.is(Type::kDType) ? dtype->value.dtype() : DType::kInvalid;
}

}  // namespace

NodeBuilder::NodeBuilder(Draft& draft, const std::vector<NodeId>& matched)
    : draft_(draft), reason_(draft.reason()), matched_(matched) {
  recent_ids_.fill(kEmptyString);
}

// The inputs' dtypes, a byte each, or 0 unless they are a few tensors. Leaves those in inputs_.
uint64_t NodeBuilder::InputSignature(std::span<const Value> inputs) {
  if (inputs.size() > sizeof(uint64_t)) return 0;
  uint64_t signature = 0;
  inputs_.clear();
  for (const Value input : inputs) {
    const auto type = static_cast<uint32_t>(input.is(Type::kTensor) ? draft_.TypeOf(input.tensor()) : DType::kInvalid);
    if (type == 0 || type > UINT8_MAX) return 0;
    signature = signature << 8 | type;
    inputs_.push_back(input.tensor());
  }
  return signature;
}

Value NodeBuilder::AddNode(const Kind& kind) {
  return Value::Of(draft_.Add({.kind = &kind, .inputs = draft_.arena().CopyArray<Tensor>(inputs_)}));
}

Value NodeBuilder::Build(OpId op, std::span<const Value> inputs, std::span<const NamedValue> attrs) {
  const uint64_t signature = attrs.empty() ? InputSignature(inputs) : 0;
  if (signature != 0 && op < inferred_.size() && inferred_[op].signature == signature)
    return AddNode(*inferred_[op].kind);

  const OpSchema* schema = draft_.module().ops().schema(op);
  if (schema == nullptr || schema->inputs.size() != inputs.size()) {
    reason_.Because(
        [&] { return fmt::format("no op {} takes {} inputs", draft_.module().ops().name(op), inputs.size()); });
    return {};
  }
  if (!SetAttrs(*schema, attrs) || !InferAttrs(*schema, inputs) || !ConvertInputs(*schema, inputs)) return {};
  const Kind* kind = InternKind(op, *schema);
  if (!IsValid(*kind)) return {};
  if (signature != 0 && !kind->Is(fact::kRefInput) && std::ranges::equal(inputs_, inputs, {}, {}, &Value::tensor)) {
    if (op >= inferred_.size()) inferred_.resize(draft_.module().ops().size());
    inferred_[op] = {signature, kind};
  }
  return AddNode(*kind);
}

Value NodeBuilder::With(NodeId node, std::span<const NamedValue> attrs) {
  if (IsDraft(node) && !draft_.Force(node)) return {};
  const Kind& original = draft_.KindOf(node);
  Draft::Node copy = {.inputs = draft_.arena().CopyArray(draft_.InputsOf(node)),
                      .device = IsDraft(node) ? draft_[node].device : kAbsent,
                      .copy_of = IsDraft(node) ? draft_[node].copy_of : node};
  std::vector<NamedValue> changes;
  for (const auto& [name, value] : attrs) {
    if (name == "device" && value.is(Type::kString)) {
      copy.device = draft_.module().values().Intern(value);
      continue;
    }
    const int index = original.schema != nullptr ? original.schema->FindAttr(name) : -1;
    const Value converted =
        index >= 0 ? ToAttr(value, original.schema->attrs[index], original.first_output_type)
        : name.starts_with('_') || original.attr(name).known()
            ? ToAttr(value,
                     {.type = (value.is(Type::kList) && !value.items().empty() ? value.items()[0] : value).type(),
                      .is_list = value.is(Type::kList)},
                     DType::kInvalid)
            : Value();
    if (!converted.known()) {
      reason_.Because([&] {
        return fmt::format("{} cannot have {} = {}", draft_.module().ops().name(original.op), name, ToString(value));
      });
      return {};
    }
    if (!Identical(converted, original.attr(name))) changes.push_back({name, converted});
  }
  copy.kind = &draft_.module().kinds().With(original, changes, &draft_.arena());
  if (copy.kind != &original && original.regular) {
    bool same_inputs = IsValid(*copy.kind) && copy.kind->num_inputs == original.num_inputs;
    for (int i = 0; same_inputs && i < original.num_inputs; ++i)
      same_inputs = copy.kind->input_type(i) == original.input_type(i);
    if (!same_inputs) {
      reason_.Because([] { return "the new attrs do not fit the node's inputs"; });
      return {};
    }
  }
  return Value::Of(draft_.Add(copy));
}

bool NodeBuilder::SetAttrs(const OpSchema& schema, std::span<const NamedValue> attrs) {
  attrs_.assign(schema.attrs.size(), Value());
  undeclared_.clear();
  // Attrs mostly come in the op's own order.
  int index = -1;
  for (const NamedValue& attr : attrs) {
    index = schema.FindAttr(attr.name, index + 1);
    if (index >= 0 && FitsAsItIs(attr.value, schema.attrs[index])) {
      attrs_[index] = attr.value;
      continue;
    }
    if (index < 0 && attr.name.starts_with('_') && attr.value.known() && !attr.value.is(Type::kTensor)) {
      undeclared_.push_back(attr);
      continue;
    }
    if (index >= 0) attrs_[index] = ToAttr(attr.value, schema.attrs[index], ElementType(attrs));
    if (index < 0 || !attrs_[index].known()) {
      return reason_.Because(
          [&] { return fmt::format("{} cannot have {} = {}", schema.name, attr.name, ToString(attr.value)); });
    }
    if (attr.value.is_implicit()) attrs_[index] = attrs_[index].AsImplicit();
  }
  return true;
}

void NodeBuilder::InferFromTensor(const AttrDef& attr, Value& inferred, DType type) {
  if (inferred.known() && !Widens(inferred.dtype(), type)) return;
  inferred = Value::Of(type);
  if (!IsInteger(type) || attr.Allows(inferred)) return;
  for (const DType wider : {DType::kInt32, DType::kInt64}) {
    if (!Widens(type, wider) || !attr.Allows(Value::Of(wider))) continue;
    inferred = Value::Of(wider);
    return;
  }
}

// Tensors go first, so that a literal takes the type of the tensor beside it.
bool NodeBuilder::InferAttrs(const OpSchema& schema, std::span<const Value> inputs) {
  bool has_literals = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ArgDef& arg = schema.inputs[i];
    if (IsPlain(arg) && inputs[i].known()) continue;
    if (!inputs[i].known() || (arg.is_list() && !inputs[i].has_items())) {
      return reason_.Because([&] { return fmt::format("input '{}' of {} is not known", arg.name, schema.name); });
    }
    const std::span<const Value> items = ItemsOf(arg, inputs[i]);
    if (arg.number_attr >= 0 && !attrs_[arg.number_attr].known())
      attrs_[arg.number_attr] = Value::Int(std::ssize(items));
    if (arg.type_list_attr >= 0 && !attrs_[arg.type_list_attr].known()) {
      const std::span<Value> types = draft_.arena().CopyArray(items);
      for (Value& item : types)
        item = Value::Of(item.is(Type::kTensor) ? draft_.TypeOf(item.tensor()) : LiteralType(item));
      attrs_[arg.type_list_attr] = Value::List(types);
    }
    for (const Value item : arg.type_attr >= 0 ? items : std::span<const Value>()) {
      has_literals |= !item.is(Type::kTensor);
      if (item.is(Type::kTensor))
        InferFromTensor(schema.attrs[arg.type_attr], attrs_[arg.type_attr], draft_.TypeOf(item.tensor()));
    }
  }
  for (size_t i = 0; has_literals && i < inputs.size(); ++i) {
    const int attr = schema.inputs[i].type_attr;
    if (attr >= 0 && !attrs_[attr].known()) attrs_[attr] = Value::Of(TypeForLiteral(schema.attrs[attr], inputs[i]));
  }
  return true;
}

bool NodeBuilder::ConvertInputs(const OpSchema& schema, std::span<const Value> inputs) {
  inputs_.clear();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ArgDef& arg = schema.inputs[i];
    if (IsPlain(arg) && IsTensor(inputs[i]) && draft_.TypeOf(inputs[i].tensor()) == arg.type) {
      inputs_.push_back(inputs[i].tensor());
      continue;
    }
    const std::span<const Value> items = ItemsOf(arg, inputs[i]);
    const int64_t length = arg.number_attr >= 0      ? attrs_[arg.number_attr].integer()
                           : arg.type_list_attr >= 0 ? std::ssize(attrs_[arg.type_list_attr].items())
                                                     : 1;
    if (length != std::ssize(items)) {
      return reason_.Because([&] {
        return fmt::format("input '{}' of {} needs {} tensors, not {}", arg.name, schema.name, length, items.size());
      });
    }
    for (size_t j = 0; j < items.size(); ++j) {
      const DType type = arg.type_attr >= 0        ? attrs_[arg.type_attr].dtype()
                         : arg.type_list_attr >= 0 ? attrs_[arg.type_list_attr].items()[j].dtype()
                                                   : arg.type;
      const std::optional<Tensor> tensor = ToTensor(items[j], type);
      if (!tensor) return false;
      if (arg.is_ref && !draft_.KindOf(tensor->node).output_is_ref(tensor->port)) {
        return reason_.Because([&] { return fmt::format("input '{}' of {} needs a ref", arg.name, schema.name); });
      }
      inputs_.push_back(*tensor);
    }
  }
  return true;
}

std::optional<Tensor> NodeBuilder::ToTensor(Value value, DType type) {
  const DType given = value.is(Type::kTensor) ? draft_.TypeOf(value.tensor()) : DType::kInvalid;
  if (given == type && type != DType::kInvalid) return value.tensor();
  Arena& arena = draft_.arena();
  if (Widens(given, type)) {
    const Constant* constant = draft_.ConstantOf(value.tensor());
    const Value elements =
        constant != nullptr && constant->num_elements() > 0 ? ToNestedLists(*constant, arena) : Value();
    if (elements.known()) return draft_.AddConstant(MakeConstant(elements, type, arena));
    const Kind& cast = draft_.module().kinds().Make(op::kCast, {{"SrcT", Value::Of(given)}, {"DstT", Value::Of(type)}});
    return draft_.Add({.kind = &cast, .inputs = {arena.New(value.tensor()), 1}});
  }
  const Constant* constant = value.is(Type::kConstant) ? &value.constant() : MakeConstant(value, type, arena);
  if (constant != nullptr && constant->dtype == type) return draft_.AddConstant(constant);
  reason_.Because([&] {
    if (type == DType::kInvalid) return std::string("the dtype of an input is not known");
    return fmt::format("{} is needed, and {} is given", InfoOf(type).name,
                       value.is(Type::kTensor) ? std::string(InfoOf(given).name) : ToString(value));
  });
  return std::nullopt;
}

ValueId NodeBuilder::InternAttr(Value value) {
  ValueTable& values = draft_.module().values();
  // A function is nearly always carried over from a matched node, which spares a look-up in a large table.
  for (const NodeId node : value.is(Type::kFunc) ? matched_ : std::span<const NodeId>()) {
    for (const ValueId id : draft_.graph().kind(node).attrs) {
      if (id != kAbsent && values[id].IsCopyOf(value)) return id;
    }
  }
  return values.Intern(value, &draft_.arena());
}

const Kind* NodeBuilder::InternKind(OpId op, const OpSchema& schema) {
  Module& module = draft_.module();
  attr_ids_.assign(attrs_.size(), kAbsent);
  for (size_t i = 0; i < attrs_.size(); ++i) {
    const Value value = attrs_[i];
    if (!value.known() || (value.is_implicit() && Identical(value, schema.attrs[i].default_value))) continue;
    ValueId& recent = recent_ids_[i % recent_ids_.size()];
    const Value last = module.values()[recent];
    // Comparing large constants would read them.
    if (value.is(Type::kConstant) || !(value.IsCopyOf(last) || Identical(value, last))) recent = InternAttr(value);
    attr_ids_[i] = recent;
  }
  const Kind& kind = module.kinds().Intern(op, attr_ids_, {});
  return undeclared_.empty() ? &kind : &module.kinds().With(kind, undeclared_, &draft_.arena());
}

bool NodeBuilder::IsValid(const Kind& kind) {
  if (kind.id >= valid_kinds_.size()) valid_kinds_.resize(2 * draft_.module().kinds().size());
  if (valid_kinds_[kind.id]) return true;
  for (int i = 0; i < std::ssize(kind.attrs); ++i) {
    const AttrDef& attr = kind.schema->attrs[i];
    if (kind.regular && attr.allowed.empty() && !attr.minimum) continue;
    const Value value = kind.attr_at(i);
    if (value.known() && attr.Allows(value)) continue;
    return reason_.Because([&] {
      return value.known() ? fmt::format("{} does not allow {} = {}", kind.schema->name, attr.name, ToString(value))
                           : fmt::format("nothing determines attr '{}' of {}", attr.name, kind.schema->name);
    });
  }
  if (!kind.regular || (kind.op == op::kConst && kind.attr("value").constant().dtype != kind.first_output_type)) {
    return reason_.Because([&] { return fmt::format("the attrs of {} do not fit together", kind.schema->name); });
  }
  return valid_kinds_[kind.id] = true;
}

Value NodeBuilder::ToAttr(Value value, const AttrDef& attr, DType element_type) {
  if (!attr.is_list) return ToAttr(value, attr.type, element_type);
  if (!value.has_items()) return {};
  const std::span<Value> items = draft_.arena().CopyArray(value.items());
  for (Value& item : items) {
    item = ToAttr(item, attr.type, element_type);
    if (!item.known()) return {};
  }
  return Value::List(items);
}

Value NodeBuilder::ToAttr(Value value, Type type, DType element_type) {
  if (type == Type::kFloat && value.is_number())
    return Value::Float(RoundTo(DType::kFloat, value.number()), DType::kFloat);
  if (type == Type::kShape && value.is(Type::kList)) {
    const std::span<Value> dims = draft_.arena().CopyArray(value.items());
    for (Value& dim : dims) {
      if (dim.known() && (!dim.is(Type::kInt) || dim.integer() < -1)) return {};
      if (dim.integer() == -1) dim = Value();
    }
    return Value::Shape(dims);
  }
  if (type == Type::kConstant && !value.is(type)) {
    const Constant* constant =
        value.is(Type::kTensor)
            ? draft_.ConstantOf(value.tensor())
            : MakeConstant(value, element_type != DType::kInvalid ? element_type : NaturalDType(value), draft_.arena());
    return constant != nullptr ? Value::Of(constant) : Value();
  }
  return FitsAsItIs(value, type) ? value : Value();
}

}  // namespace graft
