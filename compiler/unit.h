// All that the compiler knows of a rule file, for the tools that work on rules rather than run them.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "compiler/checked.h"
#include "compiler/definitions.h"
#include "compiler/source.h"
#include "schema/arena.h"

namespace graft::compiler {

struct Unit {
  std::deque<Source> sources;  // The file itself, then the rule files that it imports.
  Definitions definitions;
  // The file's own, in file order. Those with errors are left out.
  std::vector<checked::Rule> rules;
  std::vector<checked::Test> tests;
  std::shared_ptr<Arena> arena = std::make_shared<Arena>();  // Holds the literals.
};

}  // namespace graft::compiler
