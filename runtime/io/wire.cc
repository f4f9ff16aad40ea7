#include "runtime/io/wire.h"

#include <algorithm>
#include <span>

namespace graft::wire {
namespace {

constexpr size_t kMaxVarint32Size = 5;

}  // namespace

bool Reader::NextOfAnyType(Field& field, int depth) {
  std::string_view rest = rest_;
  const auto consume = [&](uint64_t& value, size_t max_size) {
    if (ConsumeVarint(rest, value, max_size)) return true;
    cut_short_ = rest.size() < max_size;
    return false;
  };
  field = {};
  uint64_t tag = 0;
  if (!consume(tag, kMaxVarint32Size)) return false;
  field.tag = static_cast<uint32_t>(tag);
  if (field.number() == 0) return false;

  uint64_t size = 0;
  switch (field.type()) {
    case kVarint:
      if (!consume(field.integer, kMaxVarintSize)) return false;
      break;
    case kFixed32:
      size = 4;
      break;
    case kFixed64:
      size = 8;
      break;
    case kBytes:
      if (!consume(size, kMaxVarint32Size)) return false;
      break;
    case kStartGroup:
      if (!SkipGroup(rest, field, depth)) return false;
      break;
    case kEndGroup:
      if (depth == 0) return false;
      break;
    default:
      return false;
  }
  field.bytes = rest.substr(0, size);
  cut_short_ = size > rest.size();
  if (cut_short_) return false;
  rest.remove_prefix(size);
  field.whole = rest_.substr(0, rest_.size() - rest.size());
  rest_ = rest;
  return true;
}

bool Reader::SkipGroup(std::string_view& rest, Field& field, int depth) {
  if (depth >= kMaxDepth) return false;
  Reader group(rest);
  for (Field member; group.NextOfAnyType(member, depth + 1);) {
    if (member.type() != kEndGroup) continue;
    rest = group.rest();
    return member.number() == field.number();
  }
  return false;
}

std::string_view StringField(std::string_view message, uint32_t tag) {
  std::string_view last;
  for (const Field& field : Fields(message)) {
    if (field.tag == tag) last = field.bytes;
  }
  return last;
}

std::string_view MessageField(std::string_view message, uint32_t tag, Arena& arena) {
  std::string_view last;
  size_t size = 0;
  for (const Field& field : Fields(message)) {
    if (field.tag != tag || field.bytes.empty()) continue;
    last = field.bytes;
    size += last.size();
  }
  if (size == last.size()) return last;

  const std::span<char> joined = arena.Allocate<char>(size);
  char* end = joined.data();
  for (const Field& field : Fields(message)) {
    if (field.tag == tag) end = std::ranges::copy(field.bytes, end).out;
  }
  return {joined.data(), size};
}

void AppendVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7U) out += static_cast<char>(value | 0x80U);
  out += static_cast<char>(value);
}

void AppendHeader(std::string& out, uint32_t tag, size_t size) {
  AppendVarint(out, tag);
  AppendVarint(out, size);
}

void AppendField(std::string& out, uint32_t tag, std::string_view bytes) {
  AppendHeader(out, tag, bytes.size());
  out += bytes;
}

}  // namespace graft::wire
