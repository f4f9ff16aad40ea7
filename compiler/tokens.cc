#include "compiler/tokens.h"

#include <utility>

#include "grammar/RulesParser.h"

namespace graft::compiler {
namespace {

using Parser = grammar::RulesParser;

bool IsOpName(size_t type) { return type == Parser::OP || type == Parser::QUOTED; }
// These two rely on the order of the grammar's lexer rules.
bool IsWord(size_t type) { return type >= Parser::APPROXIMATE && type <= Parser::OP; }
bool IsReserved(size_t type) { return type >= Parser::EACH && type <= Parser::WITH; }

// Settles by a token's neighbours what would otherwise take the parser unbounded lookahead.
size_t TypeInContext(const std::vector<std::unique_ptr<antlr4::Token>>& tokens, size_t at) {
  const auto before = [&](size_t distance) { return at < distance ? 0 : tokens[at - distance]->getType(); };
  const size_t type = tokens[at]->getType();
  const size_t next = tokens[at + 1]->getType();
  if (IsWord(type) || type == Parser::QUOTED) {
    const bool starts_argument = before(1) == Parser::OPEN || before(1) == Parser::COMMA;
    if (before(1) == Parser::DOT || (starts_argument && next == Parser::ASSIGN)) return Parser::LABEL;
    if (next == Parser::OPEN && !IsReserved(type) && tokens[at]->getLine() == tokens[at + 1]->getLine()) {
      return Parser::CALLEE;
    }
  } else if (type == Parser::QUESTION && next == Parser::OPEN) {
    const bool after_op = IsOpName(before(1)) && before(2) != Parser::IN;
    const bool after_alternatives =
        before(1) == Parser::CLOSE && IsOpName(before(2)) && at >= 3 && tokens[at - 3]->getText() == "|";
    if (after_op || after_alternatives) return Parser::OPTIONAL;
  }
  return type;
}

}  // namespace

std::vector<std::unique_ptr<antlr4::Token>> Tokenize(grammar::RulesLexer& lexer, int file,
                                                     std::vector<syntax::Comment>& comments) {
  std::vector<std::unique_ptr<antlr4::Token>> tokens;
  while (tokens.empty() || tokens.back()->getType() != antlr4::Token::EOF) {
    std::unique_ptr<antlr4::Token> token = lexer.nextToken();
    if (token->getType() == Parser::COMMENT) {
      comments.push_back({SpanOf(*token, file), token->getText()});
    } else {
      tokens.push_back(std::move(token));
    }
  }
  for (size_t at = 0; at + 1 < tokens.size(); ++at) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast): the lexer makes no other kind.
    static_cast<antlr4::CommonToken&>(*tokens[at]).setType(TypeInContext(tokens, at));
  }
  return tokens;
}

Span SpanOf(const antlr4::Token& token, int file) {
  const Location begin{static_cast<int>(token.getLine()), static_cast<int>(token.getCharPositionInLine()) + 1};
  const auto length = static_cast<int>(token.getStopIndex() + 1 - token.getStartIndex());
  return {file, {begin, {begin.line, begin.column + length}}};
}

}  // namespace graft::compiler
