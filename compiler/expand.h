// Prints checked rules as rule text, with each `...`, `ops` set, `pattern` and implied dtype spelled out.
#pragma once

#include <string>

#include "compiler/unit.h"

namespace graft::compiler {

// A valid rule that does the same.
std::string Expand(const Unit& unit, const checked::Rule& rule);

// The unit's own file with each of its rules expanded, and all else as it was written.
std::string Expand(const Unit& unit);

}  // namespace graft::compiler
