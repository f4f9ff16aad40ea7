// Finds the rules that build an op which TensorFlow has retired.
#pragma once

#include "compiler/reporter.h"
#include "compiler/unit.h"

namespace graft::compiler {

// TensorFlow refuses such an op in a graph whose producer version is that of the op's deprecation, or later. Building
// one is an error, unless the rule's pattern shows that it is meant for old graphs.
void ReportDeprecatedOps(const Unit& unit, Reporter& reporter);

}  // namespace graft::compiler
