#include "bindings/plugin/tensorflow_abi.h"

#include <dlfcn.h>

#include <memory>
#include <stdexcept>

namespace graft::plugin {
namespace {

// Python loads TensorFlow's libraries outside the global scope, so those are asked by name.
template <typename Function>
Function* Find(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  for (const char* library : {"libtensorflow_cc.so.2", "libtensorflow.so.2", "_pywrap_tensorflow_internal.so"}) {
    void* loaded = found == nullptr ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (loaded != nullptr) found = dlsym(loaded, name);
  }
  if (found == nullptr) throw std::runtime_error(std::string("this TensorFlow does not export ") + name);
  return reinterpret_cast<Function*>(found);
}

}  // namespace

std::vector<std::string> NodesToPreserve(const Item* item) {
  static auto* const new_status = Find<Status*()>("TF_NewStatus");
  static auto* const delete_status = Find<void(Status*)>("TF_DeleteStatus");
  static auto* const code = Find<int(const Status*)>("TF_GetCode");
  static auto* const message = Find<const char*(const Status*)>("TF_Message");
  static auto* const measure = Find<void(const Item*, int*, size_t*, Status*)>("TF_GetNodesToPreserveListSize");
  static auto* const list =
      Find<void(const Item*, char**, size_t*, int, void*, size_t, Status*)>("TF_GetNodesToPreserveList");

  const std::unique_ptr<Status, void (*)(Status*)> status(new_status(), delete_status);
  int count = 0;
  size_t bytes = 0;
  measure(item, &count, &bytes, status.get());
  std::vector<char*> starts(count);
  std::vector<size_t> sizes(count);
  std::string storage(bytes, '\0');
  if (code(status.get()) == 0) list(item, starts.data(), sizes.data(), count, storage.data(), bytes, status.get());
  if (code(status.get()) != 0) throw std::runtime_error(message(status.get()));

  std::vector<std::string> names;
  names.reserve(count);
  for (int i = 0; i < count; ++i) names.emplace_back(starts[i], sizes[i]);
  return names;
}

}  // namespace graft::plugin
