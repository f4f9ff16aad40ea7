#include "authoring/diff/labels.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "runtime/io/wire.h"
#include "schema/constant.h"
#include "schema/op_ids.h"
#include "xxhash.h"

namespace graft::diff {
namespace {

using Type = Value::Type;

constexpr uint32_t kDebugInfoField = 6;  // Of a NodeDef. Those before it are all modelled.

// Each part of a key says where it ends, so no two different kinds have one key.
void AppendText(std::string& key, std::string_view text) { absl::StrAppend(&key, text.size(), ":", text); }

bool HasMeaning(const Kind& kind, const NamedValue& attr) {
  const int index = kind.schema == nullptr ? -1 : kind.schema->FindAttr(attr.name);
  if (index >= 0) return !Identical(attr.value, kind.schema->attrs[index].default_value);
  return ClassifyInternalAttr(attr.name) != InternalAttr::kHint && !IsColocation(attr);
}

}  // namespace

const KindLabel& Labels::Of(const Module& module, const Kind& kind) {
  const auto [entry, is_new] = kinds_.try_emplace(&kind);
  KindLabel& label = entry->second;
  if (!is_new) return label;

  std::string key;
  const std::string_view op = module.ops().name(kind.op);
  kind.op < op::kCatalogueSize ? AppendText(key, op) : EncodeCallee(module, op, key, label);
  label.op = OfText(key);
  std::vector<NamedValue> attrs = kind.ListAttrs();
  std::ranges::sort(attrs, {}, &NamedValue::name);
  for (const NamedValue& attr : attrs) {
    if (!HasMeaning(kind, attr)) continue;
    AppendText(key, attr.name);
    Encode(module, attr.value, key, label);
  }
  label.id = OfText(key);
  return label;
}

uint32_t Labels::OfText(std::string_view text) {
  return texts_.try_emplace(text, static_cast<uint32_t>(texts_.size())).first->second;
}

void Labels::EncodeCallee(const Module& module, std::string_view name, std::string& key, KindLabel& label) {
  if (const Function* callee = module.FindFunction(name)) {
    label.callees.push_back(callee);
    key += 'f';
  } else {
    AppendText(key, name);
  }
}

void Labels::Encode(const Module& module, Value value, std::string& key, KindLabel& label) {
  key += static_cast<char>(value.type());
  switch (value.type()) {
    case Type::kUnknown:
    case Type::kTensor:
      break;
    case Type::kBool:
    case Type::kInt:
    case Type::kDType:
      absl::StrAppend(&key, value.integer());
      break;
    case Type::kFloat:
      absl::StrAppend(&key, std::bit_cast<uint64_t>(value.number()));
      break;
    case Type::kString:
    case Type::kPlaceholder:
    case Type::kOpaque:
      AppendText(key, value.text());
      break;
    case Type::kShape:
    case Type::kList:
      if (value.has_items()) absl::StrAppend(&key, value.items().size(), "[");
      for (const Value item : value.items()) Encode(module, item, key, label);
      break;
    case Type::kConstant: {
      // HashValue reads only the ends of a large constant, and many weights may share those.
      const std::string_view bytes = Compact(value.constant()).bytes;
      const HashedConstant hashed{value, XXH3_64bits_withSeed(bytes.data(), bytes.size(), HashValue(value))};
      absl::StrAppend(&key, constants_.try_emplace(hashed, static_cast<uint32_t>(constants_.size())).first->second);
      break;
    }
    case Type::kFunc:
      EncodeCallee(module, value.func().name, key, label);
      for (const NamedValue& attr : value.func().attrs) {
        AppendText(key, attr.name);
        Encode(module, attr.value, key, label);
      }
      break;
  }
  key += ';';
}

bool IsColocation(const NamedValue& attr) {
  const auto names_node = [](Value item) {
    return item.is(Type::kString) && item.text().starts_with(kColocationPrefix);
  };
  return attr.name == "_class" && attr.value.is(Type::kList) && std::ranges::all_of(attr.value.items(), names_node);
}

std::string OtherFields(const Graph& graph, NodeId node) {
  std::string fields;
  for (const wire::Field& field : wire::Fields(graph.source(node))) {
    if (field.number() > kDebugInfoField) fields += field.whole;
  }
  return fields;
}

}  // namespace graft::diff
