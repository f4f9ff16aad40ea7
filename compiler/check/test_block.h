// Checks a `test` block.
#pragma once

#include <optional>

#include "compiler/reporter.h"
#include "compiler/unit.h"

namespace graft::compiler {

// Nothing if it has errors.
std::optional<checked::Test> CheckTest(Unit& unit, Reporter& reporter, const syntax::Test& syntax);

}  // namespace graft::compiler
