// The documents that the editor has open. Their text, saved or not, is what other files import.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "authoring/lsp/snapshot.h"

namespace graft::lsp {

struct Document {
  std::string uri;
  std::string path;
  std::string text;
  int64_t version = 0;
  // A message that may have changed it was unreadable, so an edit based on `text` could undo the user's work.
  bool in_doubt = false;
  bool needs_diagnostics = true;
  std::optional<Snapshot> snapshot;  // Until it, or what it may import, changes.

  // An OpList is open only to be imported.
  bool is_rules() const { return !path.ends_with(".pbtxt"); }
};

class Workspace {
 public:
  explicit Workspace(std::vector<std::string> op_lists) : op_lists_(std::move(op_lists)) {}

  // Opens the document, if need be.
  void SetText(const std::string& uri, std::string text, int64_t version);
  void Close(const std::string& uri);
  void NoteChangeOnDisk();
  void NoteLostMessage();

  // Each gives null if there is none.
  Document* Find(const std::string& uri);
  const Document* FindByPath(const std::string& path) const;
  // One whose diagnostics are out of date, the one last edited first. They then count as sent.
  Document* TakeUndiagnosed();

  const Snapshot& SnapshotOf(Document& document);

 private:
  std::vector<std::string> op_lists_;
  std::map<std::string, Document> documents_;  // By URI.
  std::string last_edited_;
};

std::string UriOf(const std::string& path);

}  // namespace graft::lsp
