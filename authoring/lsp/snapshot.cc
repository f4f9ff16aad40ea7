#include "authoring/lsp/snapshot.h"

#include <algorithm>
#include <filesystem>

#include "compiler/resolve.h"

namespace graft::lsp {
namespace {

// The code units of the character that starts with this byte, or none if it starts no character.
int Units(char byte) {
  if (!compiler::StartsCharacter(byte)) return 0;
  return static_cast<unsigned char>(byte) >= 0xF0 ? 2 : 1;
}

Position PositionOf(const compiler::Source& source, compiler::Location location) {
  if (location.line == 0) return {};
  return {location.line - 1, Utf16Length(source.Text({{location.line, 1}, location}))};
}

}  // namespace

int Utf16Length(std::string_view text) {
  int units = 0;
  for (const char byte : text) units += Units(byte);
  return units;
}

Extent ExtentOf(const compiler::Source& source, compiler::Range range) {
  return {PositionOf(source, range.begin), PositionOf(source, range.end)};
}

std::span<const compiler::Token> Snapshot::tokens() const {
  if (source().text().size() > compiler::kMaxFileBytes) return {};
  if (!tokens_) tokens_ = compiler::Lex(source().text());
  return *tokens_;
}

compiler::Location Snapshot::LocationOf(Position position) const {
  compiler::Location location{std::clamp(position.line, 0, static_cast<int>(source().text().size())) + 1, 1};
  int units = 0;
  for (const char byte : source().Line(location.line)) {
    units += Units(byte);
    if (units > position.character) break;
    if (compiler::StartsCharacter(byte)) ++location.column;
  }
  return location;
}

std::string Snapshot::PathOfImport(std::string_view literal) const {
  const std::optional<std::string> written = compiler::ImportedPath(literal);
  return written ? (std::filesystem::path(source().path()).parent_path() / *written).string() : "";
}

}  // namespace graft::lsp
