#include "schema/arena.h"

#include <sys/mman.h>

#include <cstdlib>
#include <map>
#include <new>
#include <utility>
#include <vector>

namespace graft {
namespace {

constexpr size_t kChunkBytes = size_t{32} << 10;
constexpr size_t kHugePageBytes = size_t{2} << 20;
// Once an arena has made this much in large blocks, it cuts them from slabs, so that they share huge pages.
constexpr size_t kBytesBeforeSlabs = size_t{2} << 20;
constexpr size_t kSlabBytes = size_t{32} << 20;
constexpr size_t kMaxBytesInSlab = kSlabBytes / 4;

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
    std::shared_ptr<char> memory;  // Its own, or its slab. Null if borrowed.
  };
  using LargeMap = std::map<const char*, Large>;

  LargeMap::iterator Holding(std::string_view bytes) {
    auto block = large.upper_bound(bytes.data());
    if (block == large.begin()) return large.end();
    --block;
    return bytes.data() + bytes.size() <= block->first + block->second.size ? block : large.end();
  }

  char* Allocate(size_t size) {
    large_bytes += size;
    if (size > kMaxBytesInSlab || large_bytes <= kBytesBeforeSlabs) {
      const std::shared_ptr<char> own = NewMemory(size);
      large.emplace(own.get(), Large{size, own});
      return own.get();
    }
    if (slab == nullptr || size > kSlabBytes - slab_used) {
      slab = NewMemory(kSlabBytes);
      slab_used = slab_given = 0;
    }
    char* start = slab.get() + std::exchange(slab_used, slab_used + size);
    large.emplace(start, Large{size, slab});
    return start;
  }

  // Notes that the block goes to another arena. Returns how much memory cannot be reused because of that.
  size_t GiveUp(const LargeMap::value_type& block) {
    if (slab == nullptr || block.second.memory != slab) return block.second.size;
    const size_t end = std::max(slab_given, block.first - slab.get() + block.second.size);
    return end - std::exchange(slab_given, end);
  }

  std::vector<Memory> chunks;
  LargeMap large;
  size_t large_bytes = 0;  // Ever allocated.
  std::shared_ptr<char> slab;
  size_t slab_used = 0;
  size_t slab_given = 0;  // Up to here it holds blocks that other arenas have taken.
};

Arena::Arena() : blocks_(std::make_unique<Blocks>()) {}
Arena::~Arena() = default;

void* Arena::AllocateSlowly(size_t size) {
  if (size >= kLargeBytes) return blocks_->Allocate(size);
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
      bytes_used_ += offered.GiveUp(*block);
      blocks_->large.insert(offered.large.extract(block));
      return bytes;
    }
  }
  return Copy(bytes);
}

void Arena::Release() {
  blocks_->large.clear();
  blocks_->slab_used = blocks_->slab_given;
  if (!blocks_->chunks.empty()) {
    blocks_->chunks.resize(1);
    free_ = {blocks_->chunks.front().get(), kChunkBytes};
  }
  bytes_used_ = 0;
}

}  // namespace graft
