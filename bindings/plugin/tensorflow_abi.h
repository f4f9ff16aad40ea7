// The part of TensorFlow's graph-optimizer C interface (version 0.0.1) that the plugin uses. It is declared here, and
// its functions are looked up at run time, so that one build serves every TensorFlow and links none.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace graft::plugin {

struct Status;
struct Item;  // A graph's fetches, feeds and other nodes to preserve.

struct Buffer {
  const void* data;
  size_t size;
  void (*release)(void* data, size_t size);
};

// Each of the next two starts with its own size, which stands for its version, and a reserved pointer.
struct Callbacks {
  size_t size;
  void* reserved;
  void* (*create)();
  void (*optimize)(void* created, const Buffer* graph, const Item* item, Buffer* optimized, Status* status);
  void (*destroy)(void* created);
};

struct Registration {
  size_t size;
  void* reserved;
  int32_t major_version;
  int32_t minor_version;
  int32_t patch_version;
  const char* device_type;
  void* switches;  // For TensorFlow's own passes, which stay as the user set them.
  Callbacks* callbacks;
};

// Throws if the TensorFlow in this process cannot say.
std::vector<std::string> NodesToPreserve(const Item* item);

}  // namespace graft::plugin
