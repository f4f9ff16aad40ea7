// Follows the names of functions, in ops and attrs, to the functions that are in use.
#pragma once

#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "runtime/graph/module.h"

namespace graft {

// The caller goes through the bodies, so that it can leave out their dead nodes.
class FunctionReach {
 public:
  explicit FunctionReach(const Module& module) : module_(module) {}

  void Reach(Function& function);
  void ReachFrom(const Kind& kind);
  // Gives each reached function once, and then null.
  Function* TakeNext();

  bool reached(const Function& function) const { return reached_.contains(&function); }

 private:
  void ReachByName(std::string_view name);
  void ReachFrom(Value attr);

  const Module& module_;
  absl::flat_hash_set<const Function*> reached_;
  std::vector<Function*> pending_;
  std::vector<bool> kinds_done_;  // By Kind::id.
};

}  // namespace graft
