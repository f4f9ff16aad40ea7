// What must hold of the rule compiler for any text at all.
#pragma once

#include <string>
#include <string_view>

namespace graft {

struct Verdict {
  bool compiled = false;
  std::string problem;  // Empty if the compiler behaved.
};

// The text gives either errors or a program. A program reads only slots that it has set, and its expansion compiles
// and expands to itself.
Verdict JudgeFrontEnd(std::string_view text);

}  // namespace graft
