// Splits a rule file into the tokens that the grammar expects.
#pragma once

#include <memory>
#include <vector>

#include "compiler/syntax.h"
#include "grammar/RulesLexer.h"

namespace graft::compiler {

// Ends with the end-of-file token. Comments go to `comments` instead.
std::vector<std::unique_ptr<antlr4::Token>> Tokenize(grammar::RulesLexer& lexer, int file,
                                                     std::vector<syntax::Comment>& comments);

Span SpanOf(const antlr4::Token& token, int file);

}  // namespace graft::compiler
