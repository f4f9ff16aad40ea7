// Numbers what nodes do, so that two nodes of different modules mean the same exactly if their numbers are equal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "runtime/graph/module.h"

namespace graft::diff {

// Leaves out defaults, hints, and the names of nodes and library functions, which the two sides may spell differently.
struct KindLabel {
  uint32_t id = 0;
  uint32_t op = 0;  // All library functions count as one op.
  std::vector<const Function*> callees;
};

class Labels {
 public:
  const KindLabel& Of(const Module& module, const Kind& kind);
  uint32_t OfText(std::string_view text);

 private:
  struct HashedConstant {
    Value value;
    uint64_t hash;

    friend bool operator==(const HashedConstant& a, const HashedConstant& b) {
      return a.hash == b.hash && Identical(a.value, b.value);
    }
    template <typename H>
    friend H AbslHashValue(H state, const HashedConstant& key) {
      return H::combine(std::move(state), key.hash);
    }
  };

  void Encode(const Module& module, Value value, std::string& key, KindLabel& label);
  void EncodeCallee(const Module& module, std::string_view name, std::string& key, KindLabel& label);

  absl::node_hash_map<const Kind*, KindLabel> kinds_;
  absl::flat_hash_map<std::string, uint32_t> texts_;
  absl::flat_hash_map<HashedConstant, uint32_t> constants_;
};

// Whether the attr is a `_class` that only names nodes, which the diff treats as edges.
bool IsColocation(const NamedValue& attr);

// The serialized fields of the node's NodeDef that a Graph does not model, without its debug info.
std::string OtherFields(const Graph& graph, NodeId node);

}  // namespace graft::diff
