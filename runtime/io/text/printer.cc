#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "fmt/compile.h"
#include "fmt/format.h"
#include "google/protobuf/message.h"
#include "runtime/io/tags.h"
#include "runtime/io/text/message_types.h"
#include "runtime/io/text/text_format.h"

namespace graft {
namespace {

struct Escape {
  std::array<char, 4> text;
  uint32_t size;
};

const std::array<Escape, 256>& Escapes() {
  static const std::array<Escape, 256> escapes = [] {
    std::array<Escape, 256> table{};
    for (size_t byte = 0; byte < table.size(); ++byte) {
      const std::string text = absl::CEscape(std::string(1, static_cast<char>(byte)));
      table[byte].size = text.copy(table[byte].text.data(), 4);
    }
    return table;
  }();
  return escapes;
}

// Merges the fields that are given more than once, which text does not allow.
std::optional<std::string> Normalize(const MessageDescriptor& type, std::string_view bytes) {
  const std::unique_ptr<google::protobuf::Message> message(
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(&type)->New());
  return message->ParseFromString(bytes) ? std::optional(message->SerializeAsString()) : std::nullopt;
}

class Printer {
 public:
  absl::StatusOr<std::string> Run(const MessageDescriptor& type, std::string_view bytes) && {
    out_.reserve(3 * bytes.size());
    if (!Message(type, bytes, 0)) return absl::InvalidArgumentError(error_);
    return std::move(out_);
  }

 private:
  struct Entry {
    const FieldDescriptor* field;
    wire::Field value;
  };

  bool Message(const MessageDescriptor& type, std::string_view bytes, int depth);
  bool Field(const Entry& entry, int depth);
  void Scalar(const FieldDescriptor& field, uint64_t bits, int depth);
  void Float(float number);
  void String(std::string_view bytes);
  void StartLine(int depth, std::string_view text) {
    out_.append(2 * static_cast<size_t>(depth), ' ');
    out_ += text;
  }
  bool Fail(std::string message) {
    error_ = std::move(message);
    return false;
  }

  const std::array<Escape, 256>& escapes_ = Escapes();
  std::vector<Entry> entries_;  // Those of each message that is being printed, outermost first.
  std::string out_;
  std::string error_;
};

bool Printer::Message(const MessageDescriptor& type, std::string_view bytes, int depth) {
  if (depth > wire::kMaxDepth) return Fail("the model is nested more than 100 deep, which is Protobuf's limit");
  const size_t first = entries_.size();
  uint64_t given = 0;
  bool repeats = false;
  for (const wire::Field& value : wire::Fields(bytes)) {
    const FieldDescriptor* field = type.FindFieldByNumber(static_cast<int>(value.number()));
    if (field == nullptr ||
        (value.type() != WireTypeOf(*field) && (value.type() != wire::kBytes || !field->is_repeated()))) {
      return Fail(fmt::format("a {} has field {}, which is unknown and so has no name in text; write binary (.pb)",
                              type.name(), value.number()));
    }
    repeats |= (given & ExclusionBit(*field)) != 0;
    given |= ExclusionBit(*field);
    entries_.push_back({field, value});
  }
  if (repeats) {
    entries_.resize(first);
    const std::optional<std::string> normal = Normalize(type, bytes);
    return normal ? Message(type, *normal, depth) : Fail(fmt::format("a {} is corrupt", type.name()));
  }

  // In Protobuf's order, so that equal messages give equal text.
  const auto before = [](const Entry& a, const Entry& b) {
    if (a.field != b.field) return a.value.number() < b.value.number();
    if (!a.field->is_map()) return false;
    const auto key = [](const Entry& entry) {
      const wire::Field start = *wire::Fields(entry.value.bytes);
      return std::pair(wire::StringField(entry.value.bytes, tag::map_entry::kKey),
                       start.tag == wire::Varint(1) ? start.integer : 0);
    };
    return key(a) < key(b);
  };
  const std::span<Entry> entries = std::span(entries_).subspan(first);
  if (!std::ranges::is_sorted(entries, before)) std::ranges::stable_sort(entries, before);
  for (size_t i = first, end = entries_.size(); i < end; ++i) {
    const Entry entry = entries_[i];
    const bool is_overridden = entry.field->is_map() && i + 1 < end && !before(entry, entries_[i + 1]);
    if (!is_overridden && !Field(entry, depth)) return false;
  }
  entries_.resize(first);
  return true;
}

bool Printer::Field(const Entry& entry, int depth) {
  const FieldDescriptor& field = *entry.field;
  const wire::Type type = WireTypeOf(field);
  std::string_view bytes = entry.value.bytes;
  if (field.type() == FieldDescriptor::TYPE_MESSAGE) {
    StartLine(depth, field.name());
    out_ += " {\n";
    if (!Message(*field.message_type(), bytes, depth + 1)) return false;
    StartLine(depth, "}\n");
  } else if (type == wire::kBytes) {
    StartLine(depth, field.name());
    out_ += ": \"";
    String(bytes);
    out_ += "\"\n";
  } else if (entry.value.type() == wire::kVarint) {
    Scalar(field, entry.value.integer, depth);
  } else if (type == wire::kVarint) {
    for (uint64_t bits = 0; wire::ConsumeVarint(bytes, bits);) Scalar(field, bits, depth);
  } else {
    for (const size_t size = type == wire::kFixed32 ? 4 : 8; bytes.size() >= size; bytes.remove_prefix(size)) {
      uint64_t bits = 0;
      std::memcpy(&bits, bytes.data(), size);
      Scalar(field, bits, depth);
    }
  }
  return true;
}

void Printer::Scalar(const FieldDescriptor& field, uint64_t bits, int depth) {
  StartLine(depth, field.name());
  out_ += ": ";
  const auto low = static_cast<uint32_t>(bits);
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_FLOAT:
      Float(std::bit_cast<float>(low));
      break;
    case FieldDescriptor::CPPTYPE_DOUBLE:
      out_ += fmt::format(FMT_COMPILE("{}"), std::bit_cast<double>(bits));
      break;
    case FieldDescriptor::CPPTYPE_BOOL:
      out_ += bits != 0 ? "true" : "false";
      break;
    case FieldDescriptor::CPPTYPE_UINT32:
      absl::StrAppend(&out_, low);
      break;
    case FieldDescriptor::CPPTYPE_UINT64:
      absl::StrAppend(&out_, bits);
      break;
    case FieldDescriptor::CPPTYPE_INT64:
      absl::StrAppend(&out_, static_cast<int64_t>(
                                 field.type() == FieldDescriptor::TYPE_SINT64 ? (bits >> 1U) ^ -(bits & 1U) : bits));
      break;
    case FieldDescriptor::CPPTYPE_ENUM:
      if (const auto* value = field.enum_type()->FindValueByNumber(static_cast<int32_t>(low))) {
        out_ += value->name();
        break;
      }
      [[fallthrough]];
    default:
      absl::StrAppend(&out_, static_cast<int32_t>(low));
  }
  out_ += '\n';
}

void Printer::Float(float number) {
  // Readers round to a double first, which leads from this one magnitude's shortest spelling to its neighbour.
  constexpr float kRoundedTwice = 7.038531e-26F;
  std::array<char, 32> text{};
  out_.append(text.data(), std::abs(number) == kRoundedTwice ? fmt::format_to(text.data(), "{:.9g}", number)
                                                             : fmt::format_to(text.data(), FMT_COMPILE("{}"), number));
}

void Printer::String(std::string_view bytes) {
  constexpr size_t kBlockBytes = 1024;
  std::array<char, 4 * kBlockBytes> block;  // NOLINT(*-member-init): too costly for the many short strings.
  for (; !bytes.empty(); bytes.remove_prefix(std::min(bytes.size(), kBlockBytes))) {
    char* end = block.data();
    for (const char byte : bytes.substr(0, kBlockBytes)) {
      const Escape& escape = escapes_[static_cast<uint8_t>(byte)];
      std::memcpy(end, escape.text.data(), escape.text.size());
      end += escape.size;
    }
    out_.append(block.data(), end - block.data());
  }
}

}  // namespace

absl::StatusOr<std::string> BinaryToText(std::string_view binary, std::string_view type) {
  return Printer().Run(*FindMessageType(type), binary);
}

}  // namespace graft
