// Has TensorFlow also hand over the graphs that have no node on a CPU.
#include "bindings/plugin/plugin.h"

// NOLINTNEXTLINE(readability-identifier-naming): TensorFlow looks for this name.
extern "C" void TF_InitGraph(graft::plugin::Registration* registration, graft::plugin::Status* /*status*/) {
  graft_plugin_register(registration, "GPU");
}
