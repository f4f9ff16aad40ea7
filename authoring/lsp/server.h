// A server of the Language Server Protocol for rule files.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace graft::lsp {

// Serves one client on two file descriptors, until it says `exit` or its input ends. That is an error unless it has
// said `shutdown` first. `op_lists` are serialized, and describe custom ops for every file.
absl::Status Serve(int input, int output, std::vector<std::string> op_lists);

}  // namespace graft::lsp
