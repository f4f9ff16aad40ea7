#include "authoring/lsp/workspace.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/resolve.h"

namespace graft::lsp {
namespace {

// A document that is no file, such as a new buffer, imports from the working directory.
std::string PathOf(std::string_view uri) {
  if (!absl::StartsWithIgnoreCase(uri, "file:")) {
    const std::string_view name = uri.substr(uri.rfind('/') + 1);
    return absl::StrCat("./<", name, ">", name.ends_with(".pbtxt") ? ".pbtxt" : "");
  }
  uri.remove_prefix(uri.find(':') + 1);
  if (uri.starts_with("//")) uri.remove_prefix(std::min(uri.find('/', 2), uri.size()));
  std::string path;
  for (size_t at = 0; at < uri.size(); ++at) {
    std::string byte;
    const bool escaped = uri[at] == '%' && at + 2 < uri.size() && absl::HexStringToBytes(uri.substr(at + 1, 2), &byte);
    path += escaped ? byte[0] : uri[at];
    if (escaped) at += 2;
  }
  return path;
}

void Invalidate(Document& document) {
  document.snapshot.reset();
  document.needs_diagnostics = true;
}

// An import that failed may be of this very file.
bool MayImport(const Document& document, const std::string& path) {
  if (!document.snapshot || document.snapshot->source().syntax.imports.empty()) return false;
  const compiler::Compilation& compilation = document.snapshot->compilation();
  const auto identity = [](const compiler::SourceFile& file) { return compiler::FileIdentity(file.path); };
  return std::ranges::count(compilation.diagnostics, compiler::Severity::kError, &compiler::Diagnostic::severity) !=
             0 ||
         std::ranges::count(compilation.files, compiler::FileIdentity(path), identity) != 0;
}

}  // namespace

void Workspace::SetText(const std::string& uri, std::string text, int64_t version) {
  const Document& changed = documents_[uri] = {uri, PathOf(uri), std::move(text), version};
  last_edited_ = uri;
  for (auto& [other, document] : documents_) {
    if (MayImport(document, changed.path)) Invalidate(document);
  }
}

void Workspace::Close(const std::string& uri) {
  documents_.erase(uri);
  NoteChangeOnDisk();
}

void Workspace::NoteChangeOnDisk() {
  for (auto& [uri, document] : documents_) {
    if (document.snapshot && !document.snapshot->source().syntax.imports.empty()) Invalidate(document);
  }
}

void Workspace::NoteLostMessage() {
  for (auto& [uri, document] : documents_) document.in_doubt = true;
}

Document* Workspace::Find(const std::string& uri) {
  const auto found = documents_.find(uri);
  return found == documents_.end() ? nullptr : &found->second;
}

const Document* Workspace::FindByPath(const std::string& path) const {
  const std::string identity = compiler::FileIdentity(path);
  const Document* found = nullptr;
  for (const auto& [uri, document] : documents_) {
    if (document.path == path) return &document;
    if (compiler::FileIdentity(document.path) == identity) found = &document;
  }
  return found;
}

Document* Workspace::TakeUndiagnosed() {
  const auto take = [](Document& document) {
    return std::exchange(document.needs_diagnostics, false) && document.is_rules();
  };
  if (Document* last = Find(last_edited_); last != nullptr && take(*last)) return last;
  for (auto& [uri, document] : documents_) {
    if (take(document)) return &document;
  }
  return nullptr;
}

const Snapshot& Workspace::SnapshotOf(Document& document) {
  if (!document.snapshot) {
    compiler::CompileOptions options{.op_lists = op_lists_, .check_only = true};
    for (const auto& [uri, other] : documents_) {
      if (&other != &document) options.files.push_back({other.path, other.text});
    }
    document.snapshot.emplace(compiler::CompileText(document.path, document.text, options));
  }
  return *document.snapshot;
}

std::string UriOf(const std::string& path) {
  std::string uri = "file://";
  for (const char byte : compiler::FileIdentity(path)) {
    if (absl::ascii_isalnum(byte) || absl::StrContains("/-._~", byte)) {
      uri += byte;
    } else {
      absl::StrAppend(&uri, "%", absl::AsciiStrToUpper(absl::BytesToHexString({&byte, 1})));
    }
  }
  return uri;
}

}  // namespace graft::lsp
