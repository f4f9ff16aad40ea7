// Writes runs of atoms, and chooses where the lines of an expression break.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "authoring/format/atoms.h"

namespace graft::format {

inline constexpr int kIndent = 2;

// A run is the atoms from `begin` up to `end`. `indent` is that of the line on which a run counts as starting.
class Printer {
 public:
  explicit Printer(std::span<const Atom> atoms);

  // Whether the run, and what must stay beside it, can go on the current line.
  bool Fits(int begin, int end) const { return FitsFrom(ColumnOf(begin), begin, end); }
  // What is written next starts a line.
  void Break(int indent);
  // The same, below an empty line.
  void BreakWithBlank(int indent);
  // Writes the comments above the atom, with the empty lines between them and below them.
  void PutCommentsAbove(int at, int indent);
  // Writes a run, whose brackets are balanced, with its comments.
  void Layout(int begin, int end, int indent, bool is_operand = false);

  std::string Finish() &&;

 private:
  bool FitsFrom(int column, int begin, int end) const;
  int ColumnOf(int at) const;
  int Next(int at) const;
  Binding Loosest(int begin, int end) const;
  int Find(Binding binding, int begin, int end) const;

  void Write(std::string_view text, int width);
  void BreakForComments(int at, int indent);
  void Put(int at, int indent);
  void LayoutOperand(int begin, int end, int indent);
  void LayoutBrackets(int open, int indent);
  void LayoutChain(Binding binding, int begin, int end, int margin, int indent);
  void LayoutConditional(int begin, int end, int margin);

  // Sums over the atoms before each.
  struct Totals {
    int width = 0;
    int comments = 0;
  };

  std::span<const Atom> atoms_;
  std::vector<Totals> totals_;
  std::vector<int> unbroken_;  // The width from each atom on to the next place where a line can break.
  std::string text_;
  int column_ = 0;
  int newlines_due_ = 1;
  int comments_put_ = -1;  // The last atom whose comments above have been written.
};

}  // namespace graft::format
