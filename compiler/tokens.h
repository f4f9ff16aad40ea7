// Splits a rule file into the tokens that the grammar expects.
//
// The grammar's lexer rules find them, but they are kept in one array and point into the text. ANTLR's own token and
// stream classes would allocate for each, and copy the text as UTF-32.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/syntax.h"
#include "grammar/RulesParser.h"

namespace graft::compiler {

struct Lexeme final : antlr4::Token {
  std::string getText() const override { return std::string(text); }
  size_t getType() const override { return static_cast<size_t>(type); }
  size_t getLine() const override { return begin.line; }
  size_t getCharPositionInLine() const override { return begin.column - 1; }
  size_t getChannel() const override { return DEFAULT_CHANNEL; }
  size_t getTokenIndex() const override { return index; }
  size_t getStartIndex() const override { return INVALID_INDEX; }
  size_t getStopIndex() const override { return INVALID_INDEX; }
  antlr4::TokenSource* getTokenSource() const override { return nullptr; }
  antlr4::CharStream* getInputStream() const override { return nullptr; }
  std::string toString() const override { return getText(); }

  Range range() const { return {begin, {begin.line, end_column}}; }

  std::string_view text;
  Location begin;
  int end_column = 0;
  int index = 0;
  int type = -1;  // The end of the file, once widened.
};

class Lexemes final : public antlr4::TokenStream {
 public:
  explicit Lexemes(std::string_view text);

  Lexeme* LT(ssize_t offset) override {
    const ssize_t at = next_ + offset - (offset > 0 ? 1 : 0);
    return at < 0 ? nullptr : &code[std::min(at, std::ssize(code) - 1)];
  }
  size_t LA(ssize_t offset) override { return LT(offset)->getType(); }
  void consume() override { seek(next_ + 1); }
  void seek(size_t index) override { next_ = static_cast<ssize_t>(std::min(index, code.size() - 1)); }
  size_t index() override { return next_; }
  size_t size() override { return code.size(); }
  antlr4::Token* get(size_t index) const override { return const_cast<Lexeme*>(&code[index]); }

  // The parser has no use for these.
  ssize_t mark() override { return 0; }
  void release(ssize_t /*marker*/) override {}
  antlr4::TokenSource* getTokenSource() const override { return nullptr; }
  std::string getSourceName() const override { return ""; }
  std::string getText() override { return ""; }
  std::string getText(const antlr4::misc::Interval& /*interval*/) override { return ""; }
  std::string getText(antlr4::RuleContext* /*context*/) override { return ""; }
  std::string getText(antlr4::Token* /*start*/, antlr4::Token* /*stop*/) override { return ""; }

  std::vector<Lexeme> code;  // Ends with the end-of-file token.
  std::vector<Lexeme> comments;

 private:
  ssize_t next_ = 0;
};

inline const Lexeme& LexemeOf(const antlr4::Token& token) {
  return static_cast<const Lexeme&>(token);  // NOLINT(*-static-cast-downcast): the parser is given no other kind.
}
inline Span SpanOf(const antlr4::Token& token, int file) { return {file, LexemeOf(token).range()}; }

// Of token types.
bool IsOpName(size_t type);
bool IsWord(size_t type);
bool IsReserved(size_t type);
bool StartsDeclaration(size_t type, size_t next);

}  // namespace graft::compiler
