#include "schema/value.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/hash/hash.h"
#include "fmt/format.h"
#include "schema/constant.h"

namespace graft {
namespace {

using Type = Value::Type;

bool IdenticalConstants(const Constant& a, const Constant& b) {
  if (a.dtype != b.dtype || !std::ranges::equal(a.dims, b.dims)) return false;
  const Constant left = Compact(a);
  const Constant right = Compact(b);
  return left.bytes == right.bytes && std::ranges::equal(left.strings, right.strings);
}

uint64_t HashConstant(const Constant& constant) {
  constexpr size_t kSampleBytes = 256;
  const Constant compact = Compact(constant);
  const std::string_view bytes = compact.bytes;
  uint64_t hash = bytes.size() < Arena::kLargeBytes ? absl::HashOf(compact.dtype, bytes)
                                                    : absl::HashOf(compact.dtype, bytes.substr(0, kSampleBytes),
                                                                   bytes.substr(bytes.size() - kSampleBytes));
  for (const int64_t dim : compact.dims) hash = absl::HashOf(hash, dim);
  for (const std::string_view text : compact.strings) hash = absl::HashOf(hash, text);
  return hash;
}

const Constant* CopyConstant(Constant constant, Arena& arena, Arena* donor) {
  constant.dims = arena.CopyArray(constant.dims);
  constant.bytes = arena.Retain(constant.bytes, donor);
  const std::span<std::string_view> strings = arena.CopyArray(constant.strings);
  for (std::string_view& text : strings) text = arena.Retain(text, donor);
  constant.strings = strings;
  return arena.New(constant);
}

std::string Quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else if (c == '\n') {
      quoted += "\\n";
    } else if (c >= ' ' && c <= '~') {
      quoted += c;
    } else {
      quoted += fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
    }
  }
  return quoted + '"';
}

std::string FloatToString(Value value) {
  if (std::isnan(value.number())) return "nan";
  const bool is_single = value.precision() != DType::kInvalid && value.precision() != DType::kDouble;
  std::string text =
      is_single ? fmt::format("{}", static_cast<float>(value.number())) : fmt::format("{}", value.number());
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::string ConstantToString(const Constant& constant) {
  constexpr int64_t kMaxShown = 16;
  Arena arena;
  std::string text = fmt::format("{}[", InfoOf(constant.dtype).name);
  for (size_t i = 0; i < constant.dims.size(); ++i) text += fmt::format("{}{}", i == 0 ? "" : ", ", constant.dims[i]);
  const Value elements = constant.num_elements() <= kMaxShown ? ToNestedLists(constant, arena) : Value();
  return text + (elements.known() ? "] = " + ToString(elements) : "]");
}

}  // namespace

int64_t Constant::num_elements() const {
  if (std::ranges::find(dims, 0) != dims.end()) return 0;
  int64_t count = 1;
  for (const int64_t dim : dims) count *= dim;
  return count;
}

int64_t Constant::num_stored() const {
  const int size = InfoOf(dtype).size;
  return static_cast<int64_t>(size == 0 ? strings.size() : bytes.size() / size);
}

bool Identical(Value a, Value b) {
  if (a.type() != b.type()) return false;
  switch (a.type()) {
    case Type::kUnknown:
      return true;
    case Type::kBool:
    case Type::kInt:
    case Type::kDType:
      return a.integer() == b.integer();
    case Type::kFloat:
      return std::bit_cast<uint64_t>(a.number()) == std::bit_cast<uint64_t>(b.number());
    case Type::kString:
    case Type::kPlaceholder:
    case Type::kOpaque:
      return a.text() == b.text();
    case Type::kShape:
    case Type::kList:
      return a.has_items() == b.has_items() && a.items().size() == b.items().size() &&
             (a.items().data() == b.items().data() || std::ranges::equal(a.items(), b.items(), Identical));
    case Type::kConstant:
      return &a.constant() == &b.constant() || IdenticalConstants(a.constant(), b.constant());
    case Type::kFunc:
      if (&a.func() == &b.func()) return true;
      return a.func().name == b.func().name &&
             std::ranges::equal(a.func().attrs, b.func().attrs, [](const NamedValue& x, const NamedValue& y) {
               return x.name == y.name && Identical(x.value, y.value);
             });
    case Type::kTensor:
      return a.tensor() == b.tensor();
  }
  return false;
}

uint64_t HashValue(Value value) {
  switch (value.type()) {
    case Type::kUnknown:
      return 0;
    case Type::kBool:
    case Type::kInt:
    case Type::kDType:
      return absl::HashOf(value.type(), value.integer());
    case Type::kFloat:
      return absl::HashOf(std::bit_cast<uint64_t>(value.number()));
    case Type::kString:
    case Type::kPlaceholder:
    case Type::kOpaque:
      return absl::HashOf(value.text());
    case Type::kShape:
    case Type::kList: {
      uint64_t hash = absl::HashOf(value.type(), value.has_items());
      for (const Value item : value.items()) hash = absl::HashOf(hash, HashValue(item));
      return hash;
    }
    case Type::kConstant:
      return HashConstant(value.constant());
    case Type::kFunc: {
      uint64_t hash = absl::HashOf(value.func().name);
      for (const NamedValue& attr : value.func().attrs) hash = absl::HashOf(hash, attr.name, HashValue(attr.value));
      return hash;
    }
    case Type::kTensor:
      return absl::HashOf(value.tensor().node, value.tensor().port);
  }
  return 0;
}

Value CopyValue(Value value, Arena& arena, Arena* donor) {
  switch (value.type()) {
    case Type::kUnknown:
      return {};
    case Type::kBool:
      return Value::Bool(value.is_true());
    case Type::kInt:
      return Value::Int(value.integer());
    case Type::kFloat:
      return Value::Float(value.number(), value.precision());
    case Type::kDType:
      return Value::Of(value.dtype());
    case Type::kTensor:
      return Value::Of(value.tensor());
    case Type::kString:
      return Value::String(arena.Retain(value.text(), donor));
    case Type::kPlaceholder:
      return Value::Placeholder(arena.Retain(value.text(), donor));
    case Type::kOpaque:
      return Value::Opaque(arena.Retain(value.text(), donor));
    case Type::kShape:
      return value.has_items() ? Value::Shape(arena.CopyArray(value.items())) : Value::UnrankedShape();
    case Type::kList: {
      const std::span<Value> items = arena.CopyArray(value.items());
      for (Value& item : items) item = CopyValue(item, arena, donor);
      return Value::List(items);
    }
    case Type::kConstant:
      return Value::Of(CopyConstant(value.constant(), arena, donor));
    case Type::kFunc: {
      const std::span<NamedValue> attrs = arena.CopyArray(value.func().attrs);
      for (NamedValue& attr : attrs) attr = {arena.Copy(attr.name), CopyValue(attr.value, arena, donor)};
      return Value::Of(arena.New(FuncRef{arena.Copy(value.func().name), attrs}));
    }
  }
  return {};
}

std::string ToString(Value value) {
  switch (value.type()) {
    case Type::kUnknown:
      return "?";
    case Type::kBool:
      return value.is_true() ? "true" : "false";
    case Type::kInt:
      return fmt::format("{}", value.integer());
    case Type::kFloat:
      return FloatToString(value);
    case Type::kString:
      return Quote(value.text());
    case Type::kDType:
      return fmt::format("{}{}", InfoOf(value.dtype()).name, IsRef(value.dtype()) ? "_ref" : "");
    case Type::kShape:
    case Type::kList: {
      if (!value.has_items()) return "?";
      std::string text;
      for (const Value item : value.items()) text += (text.empty() ? "" : ", ") + ToString(item);
      return "[" + text + "]";
    }
    case Type::kConstant:
      return ConstantToString(value.constant());
    case Type::kFunc:
      return fmt::format("`{}`", value.func().name);
    case Type::kPlaceholder:
      return fmt::format("${}", value.text());
    case Type::kOpaque:
      return fmt::format("<{} bytes>", value.text().size());
    case Type::kTensor:
      return fmt::format("<tensor {}:{}>", value.tensor().node, value.tensor().port);
  }
  return "?";
}

}  // namespace graft
