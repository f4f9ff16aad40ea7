// Walks the fields of a serialized Protobuf message without copying or parsing what they hold.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "schema/arena.h"

namespace graft::wire {

// Protobuf's own limits.
inline constexpr size_t kMaxMessageBytes = INT32_MAX;
inline constexpr int kMaxDepth = 100;
inline constexpr size_t kMaxVarintSize = 10;

enum Type : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kStartGroup = 3, kEndGroup = 4, kFixed32 = 5 };

// The tag of a string or message field, and that of an integer field.
constexpr uint32_t Bytes(uint32_t number) { return (number << 3U) | kBytes; }
constexpr uint32_t Varint(uint32_t number) { return (number << 3U) | kVarint; }

struct Field {
  uint32_t tag = 0;
  uint64_t integer = 0;    // The value of a varint field.
  std::string_view bytes;  // The value of a field of any other type.
  std::string_view whole;  // From the tag to the end of the value.

  uint32_t number() const { return tag >> 3U; }
  Type type() const { return static_cast<Type>(tag & 7U); }
};

// Removes a varint from the front of `bytes`. Returns false if none of at most `max_size` bytes is there.
inline bool ConsumeVarint(std::string_view& bytes, uint64_t& value, size_t max_size = kMaxVarintSize) {
  value = 0;
  for (size_t i = 0; i < bytes.size() && i < max_size; ++i) {
    const uint64_t byte = static_cast<uint8_t>(bytes[i]);
    value |= (byte & 0x7FU) << (7 * i);
    if (byte < 0x80) {
      bytes.remove_prefix(i + 1);
      return true;
    }
  }
  return false;
}

class Reader {
 public:
  explicit Reader(std::string_view message) : rest_(message) {}

  // Returns false at the end of the message, and at a field that is malformed.
  bool Next(Field& field) {
    // Most fields are short strings and messages, whose tag and length take a byte each.
    if (rest_.size() < 2) return !rest_.empty() && NextOfAnyType(field, 0);
    const auto tag = static_cast<uint8_t>(rest_[0]);
    const size_t size = static_cast<uint8_t>(rest_[1]);
    if ((tag & 0x87U) != kBytes || tag < Bytes(1) || size >= 0x80 || size + 2 > rest_.size()) {
      return NextOfAnyType(field, 0);
    }
    field.tag = tag;
    field.bytes = {rest_.data() + 2, size};
    field.whole = {rest_.data(), size + 2};
    rest_.remove_prefix(size + 2);
    return true;
  }

  // Once Next has returned false, this is empty or starts with the malformed field.
  std::string_view rest() const { return rest_; }
  // The malformed field only runs past the end. Next has then set its tag, and the bytes that are there.
  bool cut_short() const { return cut_short_; }

 private:
  bool NextOfAnyType(Field& field, int depth);
  bool SkipGroup(std::string_view& rest, Field& field, int depth);

  std::string_view rest_;
  bool cut_short_ = false;
};

// The well-formed fields at the start of a message, for a range-based for.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message) { ++*this; }

  Fields begin() const { return *this; }
  static std::nullptr_t end() { return nullptr; }
  bool operator==(std::nullptr_t) const { return done_; }
  void operator++() { done_ = !reader_.Next(field_); }
  const Field& operator*() const { return field_; }

 private:
  Reader reader_;
  Field field_;
  bool done_ = false;
};

// The value of a string field. If it is given more than once, the last counts.
std::string_view StringField(std::string_view message, uint32_t tag);
// The value of a message field. If it is given more than once, all count, and they are joined in `arena`.
std::string_view MessageField(std::string_view message, uint32_t tag, Arena& arena);

void AppendVarint(std::string& out, uint64_t value);
// A tag and a length, which that many bytes must follow.
void AppendHeader(std::string& out, uint32_t tag, size_t size);
void AppendField(std::string& out, uint32_t tag, std::string_view bytes);

}  // namespace graft::wire
