// The functions that libgraft_plugin.so exports besides TensorFlow's entry point.
#pragma once

#include "bindings/c/graft.h"
#include "bindings/plugin/tensorflow_abi.h"

// NOLINTBEGIN(readability-identifier-naming): these are C names.
extern "C" {

// Takes over `optimizer`, and uses it from now on in place of what the environment says. NULL leaves graphs alone.
// With `verbose`, each graph's summary goes to standard error. Returns 0 if memory runs out.
int graft_plugin_use(GraftOptimizer* optimizer, int verbose) noexcept;

// A library can register for one type of device, so each further type has a small library that calls this.
void graft_plugin_register(graft::plugin::Registration* registration, const char* device_type) noexcept;
}
// NOLINTEND(readability-identifier-naming)
