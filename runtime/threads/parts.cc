#include "runtime/threads/parts.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <latch>
#include <memory>
#include <thread>

namespace graft {
namespace {

// The jobs are bound by memory, which more threads than this do not make faster.
constexpr int64_t kMaxThreads = 4;

// Unlike std::thread::hardware_concurrency, this follows `taskset`.
int64_t UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// Whoever is free takes the next part. On a busy machine a helper starts late, finds none left and touches only this,
// so the caller need not wait for it.
struct Job {
  Job(int64_t count, int64_t parts, PartWork work) : count(count), parts(parts), work(work), unfinished(parts) {}

  void TakeParts() {
    for (int64_t part = next++; part < parts; part = next++) {
      try {
        work(count * part / parts, count * (part + 1) / parts);
      } catch (...) {
        errors[part] = std::current_exception();
      }
      unfinished.count_down();
    }
  }

  int64_t count;
  int64_t parts;
  PartWork work;
  std::atomic<int64_t> next = 0;
  std::latch unfinished;
  std::array<std::exception_ptr, kMaxThreads> errors;
};

}  // namespace

void ForEachPart(int64_t count, int64_t grain, PartWork work) {
  if (count < 2 * grain) return work(0, count);
  const auto job = std::make_shared<Job>(count, std::min({count / grain, UsableCores(), kMaxThreads}), work);
  try {
    for (int64_t helper = 1; helper < job->parts; ++helper) std::thread(&Job::TakeParts, job).detach();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): with no more threads, this one does it all.
  }
  job->TakeParts();
  job->unfinished.wait();
  for (const std::exception_ptr& error : job->errors) {
    if (error != nullptr) std::rethrow_exception(error);
  }
}

}  // namespace graft
