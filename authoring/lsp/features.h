// The questions that an editor asks about a rule file. All but Problems work from tokens, so the declaration under the
// cursor need not parse.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "authoring/lsp/snapshot.h"

namespace graft::lsp {

struct Place {
  std::string path;
  Extent extent;
};

struct Problem {
  compiler::Severity severity;
  Extent extent;
  std::string message;
  std::optional<Place> origin;  // If it is in another file, and is shown at the import that leads there.
};

std::vector<Problem> Problems(const Snapshot& snapshot);

struct Completion {
  // Those that fit a place best come first.
  enum class Kind : uint8_t { kValue, kFile, kFolder, kMember, kVariable, kDefinition, kKeyword, kFunction, kOp };

  Kind kind;
  std::string label;
  std::string detail;
  std::string text;  // What to insert, unless it is the label.
};

struct Completions {
  std::vector<Completion> items;
  std::optional<Extent> replaces;  // Unless it is the word at the cursor.
};

Completions Complete(const Snapshot& snapshot, Position position);

// The signature or definition of an op, set, pattern or function, in rule syntax. Empty if there is none of that name.
std::string DescribeName(const Snapshot& snapshot, std::string_view name);

struct Hover {
  std::string code;
  Extent extent;
};

std::optional<Hover> HoverAt(const Snapshot& snapshot, Position position);

// Of an op whose arguments the cursor is among.
struct CallSignature {
  std::string label;
  std::vector<std::string> parameters;  // Each is a part of the label.
  size_t active = 0;                    // Past the end if none is.
};

std::vector<CallSignature> SignaturesAt(const Snapshot& snapshot, Position position);

std::optional<Place> DefinitionAt(const Snapshot& snapshot, Position position);

}  // namespace graft::lsp
