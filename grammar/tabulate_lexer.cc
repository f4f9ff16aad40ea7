// Prints the automaton of Rules.g4's lexer rules as the rows of a C++ table, which compiler/tokens.cc walks.
//
// Left to itself, ANTLR builds that automaton anew in each process, which takes longer than compiling a small file.
#include <cstdio>
#include <map>
#include <vector>

#include "grammar/RulesLexer.h"
#include "grammar/lexer_table.h"

namespace graft::grammar {
namespace {

using antlr4::atn::LexerATNSimulator;
using antlr4::dfa::DFAState;

class Explorer final : public LexerATNSimulator {
 public:
  Explorer(RulesLexer& lexer, LexerATNSimulator& own)
      : LexerATNSimulator(&lexer, own.atn, own._decisionToDFA, own.getSharedContextCache()) {}

  void Print(antlr4::CharStream& input) {
    match(&input, antlr4::Lexer::DEFAULT_MODE);  // Makes the start state.
    static_assert(LexerState::kDead == 0 && LexerState::kStart == 1);
    std::vector<DFAState*> states = {ERROR.get(), getDFA(antlr4::Lexer::DEFAULT_MODE).s0};
    std::map<DFAState*, size_t> numbers = {{states[0], 0}, {states[1], 1}};
    std::printf("{},\n");
    for (size_t number = LexerState::kStart; number < states.size(); ++number) {
      DFAState* const state = states[number];
      std::printf("{%zu, {", state->isAcceptState ? state->prediction : 0);
      for (size_t column = 0; column < LexerState::kNumColumns; ++column) {
        DFAState* const next = computeTargetState(&input, state, LexerState::CharacterOf(column));
        const auto [entry, is_new] = numbers.try_emplace(next, states.size());
        if (is_new) states.push_back(next);
        std::printf("%zu,", entry->second);
      }
      std::printf("}},\n");
    }
  }
};

}  // namespace
}  // namespace graft::grammar

int main() {
  antlr4::ANTLRInputStream input("x");
  graft::grammar::RulesLexer lexer(&input);
  graft::grammar::Explorer(lexer, *lexer.getInterpreter<antlr4::atn::LexerATNSimulator>()).Print(input);
}
