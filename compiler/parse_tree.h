// Converts ANTLR's parse tree of a declaration into syntax.h's.
#pragma once

#include <string>

#include "compiler/syntax.h"
#include "grammar/RulesParser.h"

namespace graft::compiler {

// Abandons a declaration. ANTLR can be stopped only by an exception, and none leaves Parse.
struct SyntaxError {
  Span span;
  std::string message;
};

SyntaxError NestedTooDeeply(Span span);

void AddDeclaration(grammar::RulesParser::DeclarationContext& declaration, int file, syntax::File& to);

}  // namespace graft::compiler
