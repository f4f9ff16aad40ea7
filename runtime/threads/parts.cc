#include "runtime/threads/parts.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>

namespace graft {
namespace {

// The jobs are bound by memory, which more threads than this do not make faster.
constexpr int64_t kMaxThreads = 4;

// Unlike std::thread::hardware_concurrency, this follows `taskset`.
int64_t UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace

void ForEachPart(int64_t count, int64_t grain, absl::FunctionRef<void(int64_t begin, int64_t end)> work) {
  if (count < 2 * grain) return work(0, count);
  const int64_t parts = std::min({count / grain, UsableCores(), kMaxThreads});
  // Whoever is free takes the next part, so a thread that starts late, or not at all, holds nothing up.
  std::atomic<int64_t> next = 0;
  const auto take_parts = [&] {
    for (int64_t part = next++; part < parts; part = next++) work(count * part / parts, count * (part + 1) / parts);
  };
  // With this policy, one that cannot have a thread runs at get().
  std::array<std::future<void>, kMaxThreads> helpers;
  for (int64_t i = 1; i < parts; ++i) helpers[i] = std::async(std::launch::async | std::launch::deferred, take_parts);
  take_parts();
  for (int64_t i = 1; i < parts; ++i) helpers[i].get();
}

}  // namespace graft
