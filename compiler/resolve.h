// The second stage: reads a rule file's imports, and collects the definitions of all of them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/reporter.h"
#include "compiler/unit.h"

namespace graft::compiler {

// An error gives the cause, without the path.
absl::StatusOr<std::string> ReadSourceFile(const std::string& path, size_t max_bytes = kMaxFileBytes);

// One spelling for each file, however it is reached.
std::string FileIdentity(const std::string& path);
// The path that an import's string literal stands for, unless it has an invalid escape.
std::optional<std::string> ImportedPath(std::string_view literal);

using ReadImport = absl::FunctionRef<absl::StatusOr<std::string>(const std::string& path, size_t max_bytes)>;

// Parses the unit's one source and all that it imports, and fills in its definitions.
void Resolve(Unit& unit, Reporter& reporter, ReadImport read = ReadSourceFile);

}  // namespace graft::compiler
