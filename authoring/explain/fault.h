// Puts into words what the graph has where a rule failed.
#pragma once

#include <string>
#include <vector>

#include "authoring/explain/probe.h"

namespace graft::explain {

// One line. Only names from the graph are in single quotes, so that faults alike but for those can be grouped.
std::string StateFault(const SourcedRule& rule, Matcher& matcher, Attempt& attempt);

// The values that led to it, and advice. These may need shapes, so they cost more.
std::vector<std::string> NotesOnFault(const SourcedRule& rule, Matcher& matcher, Attempt& attempt);

}  // namespace graft::explain
