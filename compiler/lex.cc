#include "compiler/lex.h"

#include "compiler/tokens.h"

namespace graft::compiler {
namespace {

using P = grammar::RulesParser;

Token::Kind KindOf(size_t type) {
  using Kind = Token::Kind;
  if (IsReserved(type)) return Kind::kReserved;
  if (IsOpName(type)) return Kind::kOpName;
  if (IsWord(type)) return Kind::kWord;
  switch (type) {
    case P::CALLEE:
      return Kind::kCallee;
    case P::LABEL:
      return Kind::kLabel;
    case P::OPTIONAL:
      return Kind::kOptional;
    case P::INT:
    case P::FLOAT:
    case P::WILDCARD:
      return Kind::kLiteral;
    case P::STRING:
      return Kind::kString;
    case P::UNEXPECTED:
      return Kind::kUnexpected;
    default:
      return Kind::kPunctuation;
  }
}

}  // namespace

std::vector<Token> Lex(std::string_view text) {
  const Lexemes lexemes(text);
  std::vector<Token> tokens;
  tokens.reserve(lexemes.code.size() + lexemes.comments.size());
  auto comment = lexemes.comments.begin();
  for (const Lexeme& lexeme : lexemes.code) {
    for (; comment != lexemes.comments.end() && comment->text.data() < lexeme.text.data(); ++comment) {
      tokens.push_back({Token::Kind::kComment, false, comment->text, comment->range()});
    }
    if (lexeme.getType() == antlr4::Token::EOF) break;
    const bool starts = StartsDeclaration(lexeme.getType(), lexemes.code[lexeme.index + 1].getType());
    tokens.push_back({KindOf(lexeme.getType()), starts, lexeme.text, lexeme.range()});
  }
  return tokens;
}

}  // namespace graft::compiler
