#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "fmt/format.h"
#include "runtime/io/fault.h"
#include "runtime/io/text/message_types.h"
#include "runtime/io/text/scanner.h"
#include "runtime/io/text/text_format.h"
#include "schema/spelling/spelling.h"

namespace graft {
namespace {

// Where a field starts, in both forms.
struct Mark {
  size_t offset;
  const char* position;
};

const FieldDescriptor* FindField(const MessageDescriptor& type, std::string_view name) {
  // A message has too few fields for hashing to pay.
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->name() == name) return type.field(i);
  }
  return nullptr;
}

template <typename Described>
std::string Suggest(std::string_view name, int count, Described described) {
  std::vector<std::string_view> names(count);
  for (int i = 0; i < count; ++i) names[i] = described(i)->name();
  return DidYouMean(name, names);
}

class Parser {
 public:
  // Records where each field starts if `marks` is not null.
  Parser(std::string_view text, std::vector<Mark>* marks) : in_(text), marks_(marks) { out_.reserve(text.size() / 2); }

  absl::StatusOr<std::string> Run(const MessageDescriptor& type) && {
    if (!Fields(type, nullptr, 0)) return absl::InvalidArgumentError(error_);
    if (!Fits()) return absl::OutOfRangeError(error_);
    return std::move(out_);
  }

 private:
  // What is known of the message being parsed.
  struct State {
    uint64_t given = 0;                        // Of ExclusionBit.
    const FieldDescriptor* packing = nullptr;  // The packed field to which the last value went.
    size_t packed_start = 0;
  };

  bool Fields(const MessageDescriptor& type, const char* opening, int depth);
  bool Field(const MessageDescriptor& type, State& state, int depth);
  bool Payload(const MessageDescriptor& any, State& state, int depth);
  bool Element(const FieldDescriptor& field, const char* position, State& state, int depth);
  bool Message(uint32_t tag, const MessageDescriptor& type, int depth);
  std::optional<uint64_t> Scalar(const FieldDescriptor& field);
  std::optional<uint64_t> Integer(const FieldDescriptor& field, bool negative, std::string_view word);
  void AppendScalar(const FieldDescriptor& field, uint64_t bits);

  // Starts a field whose length Close fills in, and returns where its value starts.
  size_t Open(uint32_t tag) {
    wire::AppendVarint(out_, tag);
    out_ += '\0';
    return out_.size();
  }
  void Close(size_t start);
  void StopPacking(State& state) {
    if (std::exchange(state.packing, nullptr) != nullptr) Close(state.packed_start);
  }

  bool Fail(const char* position, std::string_view message) {
    if (error_.empty()) error_ = absl::StrCat(in_.Locate(position), ": ", message);
    return false;
  }
  bool Fits() {
    return out_.size() <= wire::kMaxMessageBytes ||
           Fail(in_.position(), "by here the graph is larger than Protobuf's limit of 2 GiB");
  }
  bool Expected(const char* position, std::string_view wanted) {
    return Fail(position, fmt::format("expected {}, but found {}", wanted, in_.Describe(position)));
  }

  Scanner in_;
  std::vector<Mark>* marks_;
  std::string out_;
  std::string error_;
};

// `opening` is the message's bracket, or null for the whole file.
bool Parser::Fields(const MessageDescriptor& type, const char* opening, int depth) {
  State state;
  while (opening == nullptr ? !in_.at_end() : !in_.Accept(*opening == '{' ? '}' : '>')) {
    if (in_.at_end()) {
      return Fail(in_.position(), fmt::format("the file ends before the '{}' at {} is closed; it may be truncated",
                                              *opening, in_.Locate(opening)));
    }
    const bool is_payload = in_.Peek() == '[' && type.well_known_type() == MessageDescriptor::WELLKNOWNTYPE_ANY;
    if (!(is_payload ? Payload(type, state, depth) : Field(type, state, depth))) return false;
    if (!Fits()) return false;
    if (!in_.Accept(';')) in_.Accept(',');
  }
  StopPacking(state);
  return true;
}

bool Parser::Field(const MessageDescriptor& type, State& state, int depth) {
  const char* const start = in_.position();
  const std::string_view name = in_.Word();
  const FieldDescriptor* field = FindField(type, name);
  if (field == nullptr) {
    if (name.empty()) return Expected(start, fmt::format("a field of {}", type.name()));
    const std::string hint = Suggest(name, type.field_count(), [&](int i) { return type.field(i); });
    const bool is_first = depth == 0 && out_.empty();
    return Fail(
        start, fmt::format("{}{} has no field {}{}", is_first && hint.empty() ? "this is not a TensorFlow graph: " : "",
                           type.name(), Quote(name), hint));
  }
  if ((state.given & ExclusionBit(*field)) != 0) {
    return Fail(start,
                field->containing_oneof() == nullptr
                    ? fmt::format("{} is given twice in this {}", Quote(name), type.name())
                    : fmt::format("this {} already has a value, so it cannot have {}", type.name(), Quote(name)));
  }
  if (!in_.Accept(':') && field->type() != FieldDescriptor::TYPE_MESSAGE) return Expected(in_.position(), "':'");
  if (!field->is_repeated() || !in_.Accept('[')) return Element(*field, start, state, depth);

  if (in_.Accept(']')) return true;
  do {
    if (!Element(*field, in_.position(), state, depth)) return false;
  } while (in_.Accept(','));
  return in_.Accept(']') || Expected(in_.position(), "',' or ']'");
}

// An Any, written as [URL] { FIELDS }.
bool Parser::Payload(const MessageDescriptor& any, State& state, int depth) {
  const char* const start = in_.position();
  in_.Accept('[');
  std::string url;
  while (!in_.Accept(']')) {
    const std::string_view part = in_.Accept('/') ? "/" : in_.Word();
    if (part.empty()) return Expected(in_.position(), "']'");
    url += part;
  }
  const MessageDescriptor* type = FindPayloadType(url);
  if (type == nullptr) {
    return Fail(start, fmt::format("Graft does not know the message {}; save the model as binary", Quote(url)));
  }
  if (std::exchange(state.given, ~uint64_t{0}) != 0) return Fail(start, "this Any already has a value");
  in_.Accept(':');
  wire::AppendField(out_, wire::Bytes(any.field(0)->number()), url);
  return Message(wire::Bytes(any.field(1)->number()), *type, depth);
}

bool Parser::Element(const FieldDescriptor& field, const char* position, State& state, int depth) {
  if (state.packing != &field) StopPacking(state);
  const size_t offset = out_.size();
  if (marks_ != nullptr && state.packing == nullptr) marks_->push_back({offset, position});

  const wire::Type wire_type = WireTypeOf(field);
  const uint32_t tag = wire::Bytes(field.number());
  bool is_zero = false;
  if (field.type() == FieldDescriptor::TYPE_MESSAGE) {
    if (!Message(tag, *field.message_type(), depth)) return false;
  } else if (wire_type == wire::kBytes) {
    if (!in_.at_string()) return Expected(in_.position(), "a string in quotes");
    const size_t start = Open(tag);
    if (const std::string_view problem = in_.AppendStrings(out_); !problem.empty())
      return Fail(in_.position(), problem);
    is_zero = out_.size() == start;
    Close(start);
  } else {
    const std::optional<uint64_t> bits = Scalar(field);
    if (!bits) return false;
    if (!field.is_repeated()) {
      wire::AppendVarint(out_, wire::Varint(field.number()) | wire_type);
    } else if (std::exchange(state.packing, &field) == nullptr) {
      state.packed_start = Open(tag);
    }
    AppendScalar(field, *bits);
    is_zero = *bits == 0;
  }

  if (is_zero && !field.is_repeated() && !field.has_presence()) {
    out_.resize(offset);
  } else {
    state.given |= ExclusionBit(field);
  }
  return true;
}

bool Parser::Message(uint32_t tag, const MessageDescriptor& type, int depth) {
  const char* const opening = in_.position();
  if (!in_.Accept('{') && !in_.Accept('<')) return Expected(opening, "'{'");
  if (depth >= wire::kMaxDepth) return Fail(opening, "this is nested more than 100 deep, which is Protobuf's limit");
  const size_t start = Open(tag);
  if (!Fields(type, opening, depth + 1)) return false;
  Close(start);
  return true;
}

// The value as the wire holds it.
std::optional<uint64_t> Parser::Scalar(const FieldDescriptor& field) {
  const char* const start = in_.position();
  const bool negative = in_.Accept('-');
  const std::string_view word = in_.Word();
  std::string wanted = "a whole number";
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_FLOAT:
    case FieldDescriptor::CPPTYPE_DOUBLE:
      if (const std::optional<double> magnitude = ParseReal(word)) {
        const double real = negative ? -*magnitude : *magnitude;
        if (field.cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) return std::bit_cast<uint64_t>(real);
        return std::bit_cast<uint32_t>(static_cast<float>(real));
      }
      wanted = "a number";
      break;
    case FieldDescriptor::CPPTYPE_BOOL:
      if (!negative && (word == "true" || word == "True" || word == "t" || ParseUnsigned(word) == 1)) return 1;
      if (!negative && (word == "false" || word == "False" || word == "f" || ParseUnsigned(word) == 0)) return 0;
      wanted = "true or false";
      break;
    case FieldDescriptor::CPPTYPE_ENUM: {
      const google::protobuf::EnumDescriptor& type = *field.enum_type();
      if (const auto* value = negative ? nullptr : type.FindValueByName(word)) return value->number();
      if (const std::optional<uint64_t> number = Integer(field, negative, word)) return number;
      Expected(start, fmt::format("a {}", type.name()));
      error_ += Suggest(word, type.value_count(), [&](int i) { return type.value(i); });
      return std::nullopt;
    }
    default:
      if (const std::optional<uint64_t> number = Integer(field, negative, word)) return number;
      wanted += fmt::format(" that fits in {}", field.cpp_type_name());
  }
  Expected(start, wanted);
  return std::nullopt;
}

std::optional<uint64_t> Parser::Integer(const FieldDescriptor& field, bool negative, std::string_view word) {
  const FieldDescriptor::CppType type = field.cpp_type();
  const bool is_signed = type != FieldDescriptor::CPPTYPE_UINT32 && type != FieldDescriptor::CPPTYPE_UINT64;
  const bool is_wide = type == FieldDescriptor::CPPTYPE_INT64 || type == FieldDescriptor::CPPTYPE_UINT64;
  const uint64_t largest = (is_wide ? UINT64_MAX : UINT32_MAX) >> (is_signed ? 1U : 0U);
  const std::optional<uint64_t> magnitude = ParseUnsigned(word);
  if (!magnitude || (negative && !is_signed) || *magnitude > largest + (negative ? 1 : 0)) return std::nullopt;
  if (field.type() == FieldDescriptor::TYPE_SINT64) return (2 * *magnitude) - (negative && *magnitude != 0 ? 1 : 0);
  return negative ? -*magnitude : *magnitude;
}

void Parser::AppendScalar(const FieldDescriptor& field, uint64_t bits) {
  if (const wire::Type type = WireTypeOf(field); type == wire::kVarint) {
    wire::AppendVarint(out_, bits);
  } else {
    out_.append(reinterpret_cast<const char*>(&bits), type == wire::kFixed32 ? 4 : 8);
  }
}

void Parser::Close(size_t start) {
  const size_t size = out_.size() - start;
  if (size < 0x80) {
    out_[start - 1] = static_cast<char>(size);
    return;
  }
  std::string length;
  wire::AppendVarint(length, size);
  out_.replace(start - 1, 1, length);
  if (marks_ == nullptr) return;
  for (auto mark = marks_->rbegin(); mark != marks_->rend() && mark->offset >= start; ++mark) {
    mark->offset += length.size() - 1;
  }
}

}  // namespace

std::optional<Container> TextContainer(std::string_view text) {
  Scanner scanner(text);
  const std::string_view name = scanner.Word();
  if (scanner.Peek() != ':' && scanner.Peek() != '{' && scanner.Peek() != '<' && scanner.Peek() != '[')
    return std::nullopt;
  for (const Container container : {Container::kGraphDef, Container::kMetaGraphDef, Container::kSavedModel}) {
    if (FindField(*FindMessageType(NameOf(container)), name) != nullptr) return container;
  }
  return std::nullopt;
}

absl::StatusOr<std::string> TextToBinary(std::string_view text, std::string_view type) {
  return Parser(text, nullptr).Run(*FindMessageType(type));
}

std::string LocateInText(std::string_view text, std::string_view type, std::string_view binary,
                         std::string_view place) {
  std::vector<Mark> marks;
  Parser(text, &marks).Run(*FindMessageType(type)).IgnoreError();
  // The field's tag is the last before its value.
  const uintptr_t offset = reinterpret_cast<uintptr_t>(place.data()) - reinterpret_cast<uintptr_t>(binary.data());
  const auto after = std::ranges::lower_bound(marks, offset, {}, &Mark::offset);
  return after == marks.begin() || offset > binary.size() ? "1:1" : Scanner(text).Locate(after[-1].position);
}

}  // namespace graft
