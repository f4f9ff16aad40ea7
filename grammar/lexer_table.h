// The layout of the lexer's table, whose rows tabulate_lexer.cc writes to lexer_table.inc.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace graft::grammar {

struct LexerState {
  static constexpr uint8_t kDead = 0;
  static constexpr uint8_t kStart = 1;

  // A column for each ASCII character, one for each other character that Rules.g4 names, and one for all the rest.
  static constexpr size_t kAscii = 128;
  static constexpr std::array<char32_t, 3> kBeyondAscii = {U'\u00A0', U'\uFEFF', U'\uFFFD'};
  static constexpr size_t kNumColumns = kAscii + kBeyondAscii.size();

  static constexpr size_t ColumnOf(char32_t character) {
    if (character < kAscii) return character;
    return kAscii + (std::find(kBeyondAscii.begin(), kBeyondAscii.end() - 1, character) - kBeyondAscii.begin());
  }
  static constexpr char32_t CharacterOf(size_t column) {
    return column < kAscii ? static_cast<char32_t>(column) : kBeyondAscii[column - kAscii];
  }

  uint8_t token_type;  // Of the text so far, or 0 if that is not a token.
  uint8_t next[kNumColumns];
};

}  // namespace graft::grammar
