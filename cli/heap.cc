#include "cli/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>

namespace graft::cli {
namespace {

// Enough for a million nodes. What is never touched costs only addresses.
constexpr int kHugeBytes = 512 << 20;
// Beyond those, a block of this size still goes back to the system when it is freed.
constexpr int kMappedBytes = 32 << 20;
constexpr int kUsualMaxMappings = 1 << 16;

bool IsLimited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

}  // namespace

void PutHeapOnHugePages() {
  // Under `ulimit -v` the input may need those addresses.
  if (IsLimited(RLIMIT_AS) || IsLimited(RLIMIT_DATA)) return;
  // A sanitizer's allocator refuses.
  if (mallopt(M_MMAP_MAX, 0) == 0) return;
  mallopt(M_TRIM_THRESHOLD, 2 * kHugeBytes);
  mallopt(M_MMAP_THRESHOLD, kMappedBytes);
  // The block grows the heap, which keeps the advice once it is freed.
  void* block = std::aligned_alloc(getpagesize(), kHugeBytes);
  if (block != nullptr) madvise(block, kHugeBytes, MADV_HUGEPAGE);
  std::free(block);
  mallopt(M_MMAP_MAX, kUsualMaxMappings);
}

}  // namespace graft::cli
