// Run with `tools/fuzz reader`. Each finding belongs in reader_findings_test.cc.
#include <cstdint>
#include <cstdlib>

#include "absl/log/globals.h"
#include "fmt/format.h"
#include "tests/models/reader_oracle.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // Protobuf logs each string that is not UTF-8.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  const std::string problem = graft::FindDisagreement({reinterpret_cast<const char*>(data), size});
  if (problem.empty()) return 0;
  fmt::println(stderr, "{}", problem);
  std::abort();
}
