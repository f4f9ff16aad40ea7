#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <deque>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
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

// Text is gathered in a buffer that stays in the cache, and leaves it in pieces of about this size.
constexpr size_t kPieceBytes = size_t{64} << 10U;
// Few nodes have attrs that no other has, so the text of a short map is kept. A full memo starts afresh.
constexpr size_t kMaxMemoizedBytes = 1024;
constexpr size_t kMaxMemoEntries = size_t{1} << 12U;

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

// Whether the text is long enough to be tested a vector at a time, and needs no escape.
bool IsLongAndPlain(std::string_view text) {
  using Block [[gnu::vector_size(16)]] = int8_t;
  if (text.size() < sizeof(Block)) return false;
  Block special = {};
  for (size_t start = 0; start < text.size(); start += sizeof(Block)) {
    Block c = {};
    std::memcpy(&c, &text[std::min(start, text.size() - sizeof(Block))], sizeof(Block));
    special |= (c < ' ') | (c > '~') | (c == '"') | (c == '\'') | (c == '\\');
  }
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(special);
  return (halves[0] | halves[1]) == 0;
}

// Merges the fields that are given more than once, which text does not allow.
std::optional<std::string> Normalize(const MessageDescriptor& type, std::string_view bytes) {
  const std::unique_ptr<google::protobuf::Message> message(
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(&type)->New());
  return message->ParseFromString(bytes) ? std::optional(message->SerializeAsString()) : std::nullopt;
}

class Printer {
 public:
  explicit Printer(Rope& text) : text_(text) {}

  absl::Status Run(const MessageDescriptor& type, std::string_view bytes) {
    if (!Message(type, bytes, 0)) return absl::InvalidArgumentError(error_);
    text_.AppendCopy(out_);
    return absl::OkStatus();
  }

 private:
  // One value of a field. Of a map, `value.whole` is a run of entries.
  struct Entry {
    const FieldDescriptor* field;
    wire::Field value;
  };

  bool Message(const MessageDescriptor& type, std::string_view bytes, int depth);
  bool Map(const FieldDescriptor& field, std::string_view entries, int depth);
  bool SortedMap(const FieldDescriptor& field, std::string_view entries, int depth);
  bool Field(const Entry& entry, int depth);
  void Scalar(const FieldDescriptor& field, uint64_t bits, int depth);
  void Float(float number);
  void String(std::string_view bytes);
  void StartLine(int depth, std::string_view text) {
    Spill();
    out_.append(2 * static_cast<size_t>(depth), ' ');
    out_ += text;
  }
  void Spill() {
    if (out_.size() < kPieceBytes || memoizing_) return;
    text_.AppendCopy(out_);
    out_.clear();
  }
  bool Fail(std::string message) {
    error_ = std::move(message);
    return false;
  }

  const std::array<Escape, 256>& escapes_ = Escapes();
  Rope& text_;
  std::string out_;             // What follows `text_`.
  std::vector<Entry> entries_;  // Those of each message that is being printed, outermost first.
  // By field, depth and bytes, which may lie in `joined_`.
  absl::flat_hash_map<std::tuple<const FieldDescriptor*, int, std::string_view>, std::string> memo_;
  std::deque<std::string> joined_;  // What the wire held in several parts.
  bool memoizing_ = false;
  std::string error_;
};

bool Printer::Message(const MessageDescriptor& type, std::string_view bytes, int depth) {
  if (depth > wire::kMaxDepth) return Fail("the model is nested more than 100 deep, which is Protobuf's limit");
  const size_t first = entries_.size();
  uint64_t given = 0;
  bool repeats = false;
  wire::Reader reader(bytes);
  for (wire::Field value; reader.Next(value);) {
    if (entries_.size() > first && entries_.back().value.tag == value.tag && entries_.back().field->is_map()) {
      std::string_view& run = entries_.back().value.whole;
      run = {run.begin(), value.whole.end()};
      continue;
    }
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
    std::optional<std::string> normal = Normalize(type, bytes);
    if (!normal) return Fail(fmt::format("a {} is corrupt", type.name()));
    return Message(type, joined_.emplace_back(*std::move(normal)), depth);
  }

  // In Protobuf's order, so that equal messages give equal text.
  const std::span<Entry> entries = std::span(entries_).subspan(first);
  const auto number = [](const Entry& entry) { return entry.value.number(); };
  if (!std::ranges::is_sorted(entries, {}, number)) std::ranges::stable_sort(entries, {}, number);
  for (size_t i = first, end = entries_.size(); i < end;) {
    const Entry entry = entries_[i++];
    std::string_view run = entry.value.whole;
    if (entry.field->is_map() && i < end && entries_[i].field == entry.field) {
      std::string& joined = joined_.emplace_back(run);
      while (i < end && entries_[i].field == entry.field) joined += entries_[i++].value.whole;
      run = joined;
    }
    if (!(entry.field->is_map() ? Map(*entry.field, run, depth) : Field(entry, depth))) return false;
  }
  entries_.resize(first);
  return true;
}

bool Printer::Map(const FieldDescriptor& field, std::string_view entries, int depth) {
  if (entries.size() > kMaxMemoizedBytes) return SortedMap(field, entries, depth);
  Spill();
  const std::tuple key(&field, depth, entries);
  if (const auto known = memo_.find(key); known != memo_.end()) {
    out_ += known->second;
    return true;
  }
  const size_t start = out_.size();
  const bool was_memoizing = std::exchange(memoizing_, true);
  if (!SortedMap(field, entries, depth)) return false;
  memoizing_ = was_memoizing;
  if (memo_.size() == kMaxMemoEntries) memo_.clear();
  memo_.emplace(key, out_.substr(start));
  return true;
}

bool Printer::SortedMap(const FieldDescriptor& field, std::string_view entries, int depth) {
  struct Keyed {
    std::pair<std::string_view, uint64_t> key;
    wire::Field entry;
  };
  absl::InlinedVector<Keyed, 8> sorted;
  for (const wire::Field& entry : wire::Fields(entries)) {
    Keyed& keyed = sorted.emplace_back(Keyed{.entry = entry});
    for (const wire::Field& part : wire::Fields(entry.bytes)) {
      if (part.tag == tag::map_entry::kKey) keyed.key.first = part.bytes;
      if (part.tag == tag::map_entry::kIntegerKey) keyed.key.second = part.integer;
    }
  }
  if (!std::ranges::is_sorted(sorted, {}, &Keyed::key)) std::ranges::stable_sort(sorted, {}, &Keyed::key);
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (i + 1 < sorted.size() && sorted[i].key == sorted[i + 1].key) continue;  // The last with a key counts.
    // Where the whole is new, most of its entries are not.
    const wire::Field& entry = sorted[i].entry;
    if (!(sorted.size() > 1 ? Map(field, entry.whole, depth) : Field({&field, entry}, depth))) return false;
  }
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
  if (bytes.size() <= kBlockBytes && IsLongAndPlain(bytes)) {
    out_ += bytes;
    return;
  }
  std::array<char, 4 * kBlockBytes> block;  // NOLINT(*-member-init): too costly for the many short strings.
  for (; !bytes.empty(); bytes.remove_prefix(std::min(bytes.size(), kBlockBytes))) {
    char* end = block.data();
    for (const char byte : bytes.substr(0, kBlockBytes)) {
      const Escape& escape = escapes_[static_cast<uint8_t>(byte)];
      std::memcpy(end, escape.text.data(), escape.text.size());
      end += escape.size;
    }
    out_.append(block.data(), end - block.data());
    Spill();
  }
}

}  // namespace

absl::Status BinaryToText(std::string_view binary, std::string_view type, Rope& text) {
  return Printer(text).Run(*FindMessageType(type), binary);
}

absl::StatusOr<std::string> BinaryToText(std::string_view binary, std::string_view type) {
  Rope text;
  if (absl::Status printed = BinaryToText(binary, type, text); !printed.ok()) return printed;
  return text.Flatten();
}

}  // namespace graft
