// What the attrs of a FunctionDef mean to a pass that copies the function, or looks into it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "schema/value.h"

namespace graft {

enum class FunctionAttr : uint8_t {
  kNote,         // Says how it was traced, and nothing that running it needs.
  kInputShapes,  // The shapes of its arguments.
  kPartner,      // Pairs it with its forward or backward function.
  kComposite,    // A converter may put one op in its place, and relies on its signature.
  kInterface,    // TensorFlow may swap it for another function with the same value here.
  kOther,        // May say how it is run.
};

inline FunctionAttr ClassifyFunctionAttr(const NamedValue& attr) {
  using enum FunctionAttr;
  static constexpr std::pair<std::string_view, FunctionAttr> kAttrs[] = {
      {"_construction_context", kNote},    {"_disable_call_shape_inference", kNote},
      {"_original_func_name", kNote},      {"_tf_data_function", kNote},
      {"_input_shapes", kInputShapes},     {"backward_function_name", kPartner},
      {"forward_function_name", kPartner}, {"_implements", kComposite},
      {"api_implements", kInterface},
  };
  for (const auto& [name, meaning] : kAttrs) {
    if (attr.name == name) return meaning;
  }
  return kOther;
}

// Null if none has that meaning.
inline const NamedValue* FindFunctionAttr(std::span<const NamedValue> attrs, FunctionAttr meaning) {
  const auto found = std::ranges::find(attrs, meaning, ClassifyFunctionAttr);
  return found == attrs.end() ? nullptr : &*found;
}

}  // namespace graft
