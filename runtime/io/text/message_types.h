// Finds the descriptors of TensorFlow's messages.
#pragma once

#include <string_view>

#include "google/protobuf/descriptor.h"
#include "runtime/io/wire.h"

namespace graft {

using FieldDescriptor = google::protobuf::FieldDescriptor;
using MessageDescriptor = google::protobuf::Descriptor;

// By its name within TensorFlow's package. Null if there is none.
const MessageDescriptor* FindMessageType(std::string_view name);

// By the URL in an Any, such as "type.googleapis.com/tensorflow.AssetFileDef".
const MessageDescriptor* FindPayloadType(std::string_view url);

// Of one value, whether or not the field is packed.
wire::Type WireTypeOf(const FieldDescriptor& field);

// A bit that a singular field shares with all that may not be set beside it. Zero for a repeated field.
inline uint64_t ExclusionBit(const FieldDescriptor& field) {
  if (field.is_repeated()) return 0;
  const google::protobuf::OneofDescriptor* oneof = field.containing_oneof();
  return uint64_t{1} << static_cast<unsigned>((oneof == nullptr ? &field : oneof->field(0))->index());
}

}  // namespace graft
