// Run with `tools/fuzz front_end tests/language/rules`. Each finding belongs in errors.cases or warnings.cases.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "tests/language/front_end_oracle.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const graft::Verdict verdict = graft::JudgeFrontEnd({reinterpret_cast<const char*>(data), size});
  if (verdict.problem.empty()) return 0;
  std::fputs(verdict.problem.c_str(), stderr);
  std::abort();
}
