// The sizes past which the compiler refuses a rule file. They bound its time, memory and stack.
#pragma once

#include <cstddef>

namespace graft::compiler {

inline constexpr size_t kMaxFileBytes = size_t{32} << 20;
inline constexpr int kMaxImportDepth = 64;
// Of brackets, operators and `pattern`s within one another.
inline constexpr int kMaxNesting = 200;
// The ops, variables and operators of one rule or test, once each `pattern` is written out.
inline constexpr int kMaxRuleSize = 10000;
inline constexpr int kMaxDiagnostics = 1000;

}  // namespace graft::compiler
