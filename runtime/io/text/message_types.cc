#include "runtime/io/text/message_types.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "schema/model.pb.h"

namespace graft {

const MessageDescriptor* FindMessageType(std::string_view name) {
  google::protobuf::LinkMessageReflection<tf::SavedModel>();
  return google::protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(absl::StrCat("graft.tf.", name));
}

const MessageDescriptor* FindPayloadType(std::string_view url) {
  std::string_view name = url.substr(url.rfind('/') + 1);
  if (absl::ConsumePrefix(&name, "tensorflow.")) return FindMessageType(name);
  return google::protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(name);
}

wire::Type WireTypeOf(const FieldDescriptor& field) {
  switch (field.type()) {
    case FieldDescriptor::TYPE_FLOAT:
    case FieldDescriptor::TYPE_FIXED32:
    case FieldDescriptor::TYPE_SFIXED32:
      return wire::kFixed32;
    case FieldDescriptor::TYPE_DOUBLE:
    case FieldDescriptor::TYPE_FIXED64:
    case FieldDescriptor::TYPE_SFIXED64:
      return wire::kFixed64;
    case FieldDescriptor::TYPE_STRING:
    case FieldDescriptor::TYPE_BYTES:
    case FieldDescriptor::TYPE_MESSAGE:
      return wire::kBytes;
    default:
      return wire::kVarint;
  }
}

}  // namespace graft
