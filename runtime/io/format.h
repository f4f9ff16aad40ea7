// The forms that a model file takes.
#pragma once

#include <cstdint>
#include <string_view>

namespace graft {

enum class Container : uint8_t { kGraphDef, kMetaGraphDef, kSavedModel };
enum class Encoding : uint8_t { kBinary, kText };

// That of its Protobuf message.
constexpr std::string_view NameOf(Container container) {
  switch (container) {
    case Container::kGraphDef:
      return "GraphDef";
    case Container::kMetaGraphDef:
      return "MetaGraphDef";
    case Container::kSavedModel:
      return "SavedModel";
  }
  return {};
}

}  // namespace graft
