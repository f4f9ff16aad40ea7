// Sets up the C library's heap for a process that builds one large graph and exits.
#pragma once

namespace graft::cli {

// Page faults are a quarter of the time on a large graph, and this avoids most of them. It affects the whole process.
void PutHeapOnHugePages();

}  // namespace graft::cli
