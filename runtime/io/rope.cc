#include "runtime/io/rope.h"

#include <algorithm>

#include "runtime/io/wire.h"

namespace graft {
namespace {

// Copying less than this is cheaper than tracking another piece.
constexpr size_t kMinViewBytes = 64;
constexpr size_t kChunkBytes = size_t{64} << 10U;

}  // namespace

void Rope::Append(std::string_view bytes) {
  Push(bytes.size() >= kMinViewBytes || Continues(bytes) ? bytes : Copy(bytes));
}

void Rope::AppendCopy(std::string_view bytes) { Push(Copy(bytes)); }

void Rope::AppendHeader(uint32_t tag, size_t size) {
  std::string header;
  wire::AppendHeader(header, tag, size);
  AppendCopy(header);
}

Rope::OpenField Rope::Open(uint32_t tag) {
  pieces_.emplace_back();
  return {tag, pieces_.size() - 1, size_};
}

void Rope::Close(const OpenField& field) {
  std::string header;
  wire::AppendHeader(header, field.tag, size_ - field.start);
  pieces_[field.piece] = Copy(header);
  size_ += header.size();
}

std::string Rope::Flatten() const {
  std::string bytes;
  bytes.reserve(size_);
  for (const std::string_view piece : pieces_) bytes += piece;
  return bytes;
}

bool Rope::Continues(std::string_view bytes) const {
  return !pieces_.empty() && pieces_.back().data() + pieces_.back().size() == bytes.data();
}

void Rope::Push(std::string_view bytes) {
  if (bytes.empty()) return;
  if (Continues(bytes)) {
    pieces_.back() = {pieces_.back().data(), pieces_.back().size() + bytes.size()};
  } else {
    pieces_.push_back(bytes);
  }
  size_ += bytes.size();
}

std::string_view Rope::Copy(std::string_view bytes) {
  if (bytes.size() > free_.size()) free_ = arena_.Allocate<char>(std::max(bytes.size(), kChunkBytes));
  const std::string_view copy(free_.data(), bytes.size());
  std::ranges::copy(bytes, free_.begin());
  free_ = free_.subspan(bytes.size());
  return copy;
}

}  // namespace graft
