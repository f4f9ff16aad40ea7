// Reads serialized NodeDefs. A graph repeats few ops and attrs, so each distinct run of bytes is decoded only once.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/graph/module.h"
#include "runtime/io/fault.h"

namespace graft {

struct ParsedNode {
  std::string_view source;
  std::string_view name;
  const Kind* kind = nullptr;
  ValueId device = kEmptyString;
  std::vector<std::string_view> inputs;
};

// Sorts a map's entries by name. Of two with one name the last counts, as in Protobuf.
template <typename Entry, typename NameOf>
void KeepLastOfEachName(std::vector<Entry>& entries, NameOf name_of) {
  if (entries.size() < 2) return;
  std::ranges::reverse(entries);
  std::ranges::stable_sort(entries, {}, name_of);
  entries.erase(std::ranges::unique(entries, {}, name_of).begin(), entries.end());
}

class NodeReader {
 public:
  NodeReader(Module& module, Faults& faults);
  ~NodeReader();

  // Each of these fails only on bytes that are malformed, and reports them.
  bool Read(std::string_view source, ParsedNode& node);
  // An entry of a map from names to AttrValues.
  std::optional<ExtraAttr> ReadAttr(std::string_view entry);

 private:
  struct Memo;

  const Kind* ReadKind(std::string_view op, std::string_view attr_fields);
  const Kind* MakeKind(std::string_view op, std::string_view attr_fields);

  Module& module_;
  Faults& faults_;
  std::unique_ptr<Memo> memo_;
};

}  // namespace graft
