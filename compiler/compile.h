// Turns a rule file into the program that the interpreter runs and the C++ emitter prints.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/diagnostic.h"
#include "runtime/program/program.h"

namespace graft::compiler {

struct Unit;

struct SourceFile {
  std::string path;
  std::string contents;
};

struct CompileOptions {
  // Serialized OpLists of custom ops, besides those that the file imports.
  std::vector<std::string> op_lists;
  // Without them, the analyses that can only warn are skipped. The program is the same.
  bool warnings = true;
  // An import that is one of these files, however its path is spelled, is taken from here, and not from the disk.
  std::vector<SourceFile> files;
  // Stop at the diagnostics and the unit, and make no program.
  bool check_only = false;
};

struct Compilation {
  // Null if there is an error.
  std::shared_ptr<const program::Program> program;
  // By file and position.
  std::vector<Diagnostic> diagnostics;
  // The syntax trees, checked rules and tests, for tools: see compiler/unit.h.
  std::shared_ptr<const Unit> unit;
  // The file and all that it imports, as they were read: enough to compile it again anywhere.
  std::vector<SourceFile> files;
};

Compilation CompileFile(const std::string& path, const CompileOptions& options = {});
// `path` names the pass and the diagnostics, and imports are relative to it.
Compilation CompileText(const std::string& path, std::string_view text, const CompileOptions& options = {});

}  // namespace graft::compiler
