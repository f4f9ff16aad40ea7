// The second stage: reads a rule file's imports, and collects the definitions of all of them.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/reporter.h"
#include "compiler/unit.h"

namespace graft::compiler {

// An error gives the cause, without the path.
absl::StatusOr<std::string> ReadSourceFile(const std::string& path, size_t max_bytes = kMaxFileBytes);

using ReadImport = absl::FunctionRef<absl::StatusOr<std::string>(const std::string& path, size_t max_bytes)>;

// Parses the unit's one source and all that it imports, and fills in its definitions.
void Resolve(Unit& unit, Reporter& reporter, ReadImport read = ReadSourceFile);

}  // namespace graft::compiler
