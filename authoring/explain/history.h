// What a run did at each node at which one rule might have fired.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "authoring/explain/findings.h"
#include "authoring/explain/places.h"
#include "authoring/explain/probe.h"
#include "authoring/explain/rewrite_log.h"

namespace graft::explain {

// Why the rule did not match, at one moment.
struct Fault {
  Nearness nearness;
  const program::Step* step = nullptr;  // Null for a hand-written pass.
  std::string message;
  // Worked out for only a few of the faults that are alike.
  std::optional<std::vector<std::string>> notes;

  // The same for faults that differ only in the names of nodes.
  std::string Likeness() const;
};

struct NodeHistory {
  Place place;
  OpId op = 0;  // When the rule came nearest.
  // The nearest miss, or once the rule has matched, the first miss after that.
  std::optional<Fault> fault;
  std::vector<NodeId> nodes;  // Those that the nearest attempt looked at.
  bool is_current = false;    // No later look has found it further off, or gone.

  bool matched = false;
  std::string_view matched_after;  // The pass that brought that about. Empty for the input.
  int64_t fired = 0;               // The number of the rewrite.

  // What came after the nearest attempt: a pass, and if it is known, the rewrite.
  std::string_view changed_in;
  std::optional<RewriteLog::Entry> changed_by;
  bool pruned = false;  // The outputs never depended on it.
};

// Words the histories at which the rule did not fire, and groups and ranks them. `rule` is null for a hand-written
// pass.
std::vector<MissGroup> GroupMisses(std::vector<const NodeHistory*> histories, const SourcedRule* rule,
                                   std::string_view pass);

// "'name' (Op) in function 'f'", with the op that it had at the time.
std::string DescribePlace(const Place& place, OpId op);

}  // namespace graft::explain
