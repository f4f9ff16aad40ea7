// Times reading a model and writing it again: round_trip IN OUT RUNS. Prints the best time of each, in milliseconds.
#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "fmt/format.h"
#include "runtime/io/model.h"

int main(int argc, char** argv) {
  using Clock = std::chrono::steady_clock;
  using Milliseconds = std::chrono::duration<double, std::milli>;
  if (argc != 4) {
    fmt::println(stderr, "usage: round_trip IN OUT RUNS");
    return 2;
  }
  Milliseconds reading = Milliseconds::max();
  Milliseconds writing = Milliseconds::max();
  for (int64_t runs = std::strtol(argv[3], nullptr, 10); runs > 0; --runs) {
    const Clock::time_point start = Clock::now();
    const absl::StatusOr<graft::Model> model = graft::Model::Read(argv[1]);
    const Clock::time_point read = Clock::now();
    const absl::Status status = model.ok() ? model->Write(argv[2]) : model.status();
    if (!status.ok()) {
      fmt::println(stderr, "error: {}", status.message());
      return 1;
    }
    writing = std::min<Milliseconds>(writing, Clock::now() - read);
    reading = std::min<Milliseconds>(reading, read - start);
  }
  fmt::println("{:.3f} {:.3f}", reading.count(), writing.count());
}
