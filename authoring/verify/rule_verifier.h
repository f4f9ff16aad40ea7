// Checks the rules of one file against TensorFlow, on graphs made from their patterns and on those of their tests.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "authoring/verify/tensorflow.h"
#include "compiler/compile.h"

namespace graft::verify {

struct RuleOptions {
  uint64_t seed = 0;
  int64_t cases = 0;         // How many graphs to make from each pattern.
  bool approximate = false;  // Holds every rule only to the tolerance of an approximate one.
};

struct Verdict {
  enum class Kind : uint8_t { kHolds, kWrong, kUnchecked };

  Kind kind = Kind::kUnchecked;
  std::string message;
  // A counterexample, or notes on what was not reached.
  std::vector<std::string> details;
};

class RuleVerifier {
 public:
  // The compilation must have a program, and outlive this. `op_lists` are those that it was compiled with.
  RuleVerifier(const compiler::Compilation& compilation, std::span<const std::string> op_lists, TensorFlow& tensorflow,
               const RuleOptions& options);

  // `index` is into the unit's rules.
  absl::StatusOr<Verdict> Verify(int index);

 private:
  class Session;

  const compiler::Compilation& compilation_;
  std::vector<std::string> op_lists_;  // With those that the file imports.
  TensorFlow& tensorflow_;
  RuleOptions options_;
  std::vector<TestRewrite> test_rewrites_;
};

}  // namespace graft::verify
