#include "schema/arena.h"

#include <sys/mman.h>

#include <cstdlib>
#include <map>
#include <new>
#include <vector>

namespace graft {
namespace {

constexpr size_t kChunkBytes = size_t{32} << 10;
constexpr size_t kHugePageBytes = size_t{2} << 20;

struct Free {
  void operator()(char* memory) const { std::free(memory); }
};
using Memory = std::unique_ptr<char, Free>;

// Page faults are most of the cost of writing a new weight, and huge pages avoid nearly all of them.
Memory NewMemory(size_t size) {
  const bool huge = size >= kHugePageBytes;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePageBytes : 16, size) != 0) throw std::bad_alloc();
  if (huge) madvise(memory, size, MADV_HUGEPAGE);
  return Memory(static_cast<char*>(memory));
}

}  // namespace

struct Arena::Blocks {
  struct Large {
    size_t size;
    Memory memory;  // Null if borrowed.
  };
  using LargeMap = std::map<const char*, Large>;

  LargeMap::iterator Holding(std::string_view bytes) {
    auto block = large.upper_bound(bytes.data());
    if (block == large.begin()) return large.end();
    --block;
    return bytes.data() + bytes.size() <= block->first + block->second.size ? block : large.end();
  }

  std::vector<Memory> chunks;
  LargeMap large;
};

Arena::Arena() : blocks_(std::make_unique<Blocks>()) {}
Arena::~Arena() = default;

void* Arena::AllocateSlowly(size_t size) {
  if (size >= kLargeBytes) {
    Memory memory = NewMemory(size);
    char* start = memory.get();
    blocks_->large.emplace(start, Blocks::Large{size, std::move(memory)});
    return start;
  }
  char* start = blocks_->chunks.emplace_back(NewMemory(kChunkBytes)).get();
  free_ = {start + size, kChunkBytes - size};
  return start;
}

void Arena::Borrow(std::string_view bytes) {
  if (!bytes.empty() && blocks_->Holding(bytes) == blocks_->large.end()) {
    blocks_->large.emplace(bytes.data(), Blocks::Large{bytes.size(), nullptr});
  }
}

std::string_view Arena::Retain(std::string_view bytes, Arena* donor) {
  if (bytes.size() < kLargeBytes) return Copy(bytes);
  if (blocks_->Holding(bytes) != blocks_->large.end()) return bytes;
  if (donor != nullptr) {
    Blocks& offered = *donor->blocks_;
    if (const auto block = offered.Holding(bytes); block != offered.large.end()) {
      bytes_used_ += block->second.size;
      blocks_->large.insert(offered.large.extract(block));
      return bytes;
    }
  }
  return Copy(bytes);
}

void Arena::Release() {
  blocks_->large.clear();
  if (!blocks_->chunks.empty()) {
    blocks_->chunks.resize(1);
    free_ = {blocks_->chunks.front().get(), kChunkBytes};
  }
  bytes_used_ = 0;
}

}  // namespace graft
