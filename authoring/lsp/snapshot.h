// What is known of one version of a rule file, and how an editor counts places in it.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/compile.h"
#include "compiler/lex.h"
#include "compiler/unit.h"

namespace graft::lsp {

// Both count from 0, and `character` counts UTF-16 code units. A byte-order mark is not counted.
struct Position {
  int line = 0;
  int character = 0;
};

struct Extent {
  Position begin;
  Position end;
};

int Utf16Length(std::string_view text);
Extent ExtentOf(const compiler::Source& source, compiler::Range range);

class Snapshot {
 public:
  explicit Snapshot(compiler::Compilation compilation) : compilation_(std::move(compilation)) {}

  const compiler::Compilation& compilation() const { return compilation_; }
  const compiler::Unit& unit() const { return *compilation_.unit; }
  const compiler::Definitions& definitions() const { return unit().definitions; }
  const compiler::Source& source() const { return unit().sources[0]; }
  std::span<const compiler::Token> tokens() const;

  // A position past the end of its line stands for that end.
  compiler::Location LocationOf(Position position) const;
  // The file that one of this file's imports names, spelled as the compiler does. Empty if the literal is invalid.
  std::string PathOfImport(std::string_view literal) const;

 private:
  compiler::Compilation compilation_;
  mutable std::optional<std::vector<compiler::Token>> tokens_;
};

}  // namespace graft::lsp
