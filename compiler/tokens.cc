#include "compiler/tokens.h"

#include "grammar/RulesLexer.h"
#include "support/Utf8.h"

namespace graft::compiler {
namespace {

using Parser = grammar::RulesParser;

// UTF-8 text, indexed by byte. A byte that is not part of a character counts as one.
class Characters final : public antlr4::CharStream {
 public:
  explicit Characters(std::string_view text) : text_(text) {}

  // The lexer looks only at the next character.
  size_t LA(ssize_t /*offset*/) override {
    if (at_ == text_.size()) return EOF;
    if (NextIsAscii()) return text_[at_];
    // The lexer is quick only on ASCII. To the grammar, all other characters but two spaces are as DEL is.
    const char32_t character = antlrcpp::Utf8::decode(text_.substr(at_)).first;
    return character == U'\u00A0' || character == U'\uFEFF' ? character : '\x7F';
  }
  void consume() override { at_ += NextIsAscii() ? 1 : antlrcpp::Utf8::decode(text_.substr(at_)).second; }
  void seek(size_t index) override { at_ = index; }
  size_t index() override { return at_; }
  size_t size() override { return text_.size(); }

  // The lexer has no use for these.
  ssize_t mark() override { return 0; }
  void release(ssize_t /*marker*/) override {}
  std::string getSourceName() const override { return ""; }
  std::string getText(const antlr4::misc::Interval& /*interval*/) override { return ""; }
  std::string toString() const override { return ""; }

 private:
  bool NextIsAscii() const { return static_cast<unsigned char>(text_[at_]) < 0x80; }

  std::string_view text_;
  size_t at_ = 0;
};

// ANTLR shares its automaton between threads, and takes a lock for each character. This remembers the edges it has met.
class Matcher final : public antlr4::atn::LexerATNSimulator {
 public:
  explicit Matcher(grammar::RulesLexer& lexer) : Matcher(lexer, *lexer.getInterpreter<LexerATNSimulator>()) {}

 private:
  using State = antlr4::dfa::DFAState;
  static constexpr size_t kAscii = 128;

  Matcher(grammar::RulesLexer& lexer, LexerATNSimulator& own)
      : LexerATNSimulator(&lexer, own.atn, own._decisionToDFA, own.getSharedContextCache()) {}

  State* getExistingTargetState(State* from, size_t character) override {
    if (character >= kAscii) return nullptr;
    const size_t edge = from->stateNumber * kAscii + character;
    if (edge >= edges_.size()) edges_.resize(2 * edge + 1);
    if (edges_[edge] == nullptr) edges_[edge] = LexerATNSimulator::getExistingTargetState(from, character);
    return edges_[edge];
  }

  std::vector<State*> edges_;
};

// Settles by a token's neighbours what would otherwise take the parser unbounded lookahead.
size_t TypeInContext(const std::vector<Lexeme>& tokens, size_t at) {
  const auto before = [&](size_t distance) { return at < distance ? 0 : tokens[at - distance].getType(); };
  const size_t type = tokens[at].getType();
  const size_t next = tokens[at + 1].getType();
  if (IsWord(type) || type == Parser::QUOTED) {
    const bool starts_argument = before(1) == Parser::OPEN || before(1) == Parser::COMMA;
    if (before(1) == Parser::DOT || (starts_argument && next == Parser::ASSIGN)) return Parser::LABEL;
    if (next == Parser::OPEN && !IsReserved(type) && tokens[at].getLine() == tokens[at + 1].getLine()) {
      return Parser::CALLEE;
    }
  } else if (type == Parser::QUESTION && next == Parser::OPEN) {
    const bool after_op = IsOpName(before(1)) && before(2) != Parser::IN;
    const bool after_alternatives =
        before(1) == Parser::CLOSE && IsOpName(before(2)) && at >= 3 && tokens[at - 3].text == "|";
    if (after_op || after_alternatives) return Parser::OPTIONAL;
  }
  return type;
}

}  // namespace

Lexemes::Lexemes(std::string_view text) {
  Characters characters(text);
  grammar::RulesLexer lexer(&characters);
  Matcher matcher(lexer);
  const auto column = [&] { return static_cast<int>(matcher.getCharPositionInLine()) + 1; };
  code.reserve(text.size() / 2);
  for (bool ended = false; !ended;) {
    const size_t start = characters.index();
    Lexeme lexeme;
    lexeme.begin = {static_cast<int>(matcher.getLine()), column()};
    ended = start == text.size();
    if (!ended) lexeme.type = static_cast<int>(matcher.match(&characters, antlr4::Lexer::DEFAULT_MODE));
    if (lexeme.type == Parser::SPACE) continue;
    lexeme.text = text.substr(start, characters.index() - start);
    lexeme.end_column = column();
    lexeme.index = static_cast<int>(code.size());
    (lexeme.type == Parser::COMMENT ? comments : code).push_back(lexeme);
  }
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
