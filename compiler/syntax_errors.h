// Puts the parser's complaints in a rule author's words.
#pragma once

#include <string>

#include "grammar/RulesParser.h"

namespace graft::compiler {

// What the parser expected in the place of `found`, and what the author may have meant.
std::string DescribeSyntaxError(antlr4::Parser& parser, const antlr4::Token& found);

}  // namespace graft::compiler
