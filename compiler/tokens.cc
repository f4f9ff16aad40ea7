#include "compiler/tokens.h"

#include <utility>

#include "grammar/lexer_table.h"
#include "support/Utf8.h"

namespace graft::compiler {
namespace {

using Parser = grammar::RulesParser;
using grammar::LexerState;

constexpr LexerState kStates[] = {
#include "grammar/lexer_table.inc"
};

// The longest token at the start of `text`, which is not empty. A byte that is not part of a character counts as one.
Lexeme FirstLexeme(std::string_view text, Location& at) {
  Lexeme lexeme;
  lexeme.begin = at;
  const LexerState* state = &kStates[LexerState::kStart];
  Location reached = at;
  for (size_t size = 0; size < text.size();) {
    std::pair<char32_t, size_t> character(static_cast<unsigned char>(text[size]), 1);
    if (character.first >= LexerState::kAscii) character = antlrcpp::Utf8::decode(text.substr(size));
    const uint8_t next = state->next[LexerState::ColumnOf(character.first)];
    if (next == LexerState::kDead) break;
    state = &kStates[next];
    size += character.second;
    reached = character.first == '\n' ? Location{reached.line + 1, 1} : Location{reached.line, reached.column + 1};
    if (state->token_type == 0) continue;
    lexeme.type = state->token_type;
    lexeme.text = {text.data(), size};
    at = reached;
  }
  lexeme.end_column = at.column;
  return lexeme;
}

// Settles by a token's neighbours what would otherwise take the parser more lookahead.
size_t TypeInContext(const std::vector<Lexeme>& tokens, size_t at) {
  const auto before = [&](size_t distance) { return at < distance ? 0 : tokens[at - distance].getType(); };
  const size_t type = tokens[at].getType();
  const size_t next = tokens[at + 1].getType();
  const auto after_alternatives = [&] {
    return before(1) == Parser::CLOSE && IsOpName(before(2)) && at >= 3 && tokens[at - 3].text == "|";
  };
  if (IsWord(type) || type == Parser::QUOTED) {
    const bool starts_argument = before(1) == Parser::OPEN || before(1) == Parser::COMMA;
    if (before(1) == Parser::DOT || (starts_argument && next == Parser::ASSIGN)) return Parser::LABEL;
    if (next == Parser::OPEN && !IsReserved(type) && tokens[at].getLine() == tokens[at + 1].getLine()) {
      return Parser::CALLEE;
    }
    if ((type == Parser::CONST || type == Parser::FN || type == Parser::INPUT) &&
        (next == Parser::DOT || next == Parser::OPEN_LIST || next == Parser::WITH || tokens[at + 1].text == "=>")) {
      return Parser::WORD;
    }
  } else if (type == Parser::QUESTION && next == Parser::OPEN) {
    if ((IsOpName(before(1)) && before(2) != Parser::IN) || after_alternatives()) return Parser::OPTIONAL;
  } else if (type == Parser::OPEN && IsOpName(next) && tokens[at + 2].text == "|") {
    const bool opens_arguments = before(1) == Parser::CALLEE || before(1) == Parser::OPTIONAL ||
                                 before(1) == Parser::WITH || after_alternatives();
    if (!opens_arguments) return Parser::OPEN_ALTERNATIVES;
  } else if (type == Parser::COMMA && (next == Parser::CLOSE || next == Parser::CLOSE_LIST)) {
    return Parser::LAST_COMMA;
  }
  return type;
}

}  // namespace

Lexemes::Lexemes(std::string_view text) {
  code.reserve(text.size() / 2);
  Location next = {1, 1};
  while (!text.empty()) {
    Lexeme lexeme = FirstLexeme(text, next);
    text.remove_prefix(lexeme.text.size());
    lexeme.index = static_cast<int>(code.size());
    if (lexeme.type != Parser::SPACE) (lexeme.type == Parser::COMMENT ? comments : code).push_back(lexeme);
  }
  Lexeme& end = code.emplace_back();
  end.text = text;
  end.begin = next;
  end.end_column = next.column;
  end.index = static_cast<int>(code.size()) - 1;
  for (size_t at = 0; at + 1 < code.size(); ++at) code[at].type = static_cast<int>(TypeInContext(code, at));
}

bool IsOpName(size_t type) { return type == Parser::OP || type == Parser::QUOTED; }
// These two rely on the order of the grammar's lexer rules.
bool IsWord(size_t type) { return type >= Parser::APPROXIMATE && type <= Parser::OP; }
bool IsReserved(size_t type) { return type >= Parser::EACH && type <= Parser::WITH; }

bool StartsDeclaration(size_t type, size_t next) {
  switch (type) {
    case Parser::APPROXIMATE:
    case Parser::UNSAFE:
      return next == Parser::RULE || next == Parser::APPROXIMATE || next == Parser::UNSAFE;
    case Parser::RULE:
    case Parser::TEST:
    case Parser::OPS:
      return next == Parser::OP || next == Parser::WORD;
    case Parser::PATTERN:
      return next == Parser::CALLEE;
    case Parser::EXTERN:
      return next == Parser::FN;
    case Parser::IMPORT:
      return next == Parser::STRING;
    default:
      return type == antlr4::Token::EOF;
  }
}

}  // namespace graft::compiler
