#include "runtime/io/text_format.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "fmt/format.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "runtime/io/wire.h"
#include "schema/model.pb.h"

namespace graft {
namespace {

namespace pb = google::protobuf;

const pb::Descriptor* FindType(std::string_view name) {
  pb::LinkMessageReflection<tf::SavedModel>();
  return pb::DescriptorPool::generated_pool()->FindMessageTypeByName(absl::StrCat("graft.tf.", name));
}

pb::Message& NewMessage(std::string_view type, pb::Arena& arena) {
  return *pb::MessageFactory::generated_factory()->GetPrototype(FindType(type))->New(&arena);
}

std::string_view WithoutByteOrderMark(std::string_view text) { return absl::StripPrefix(text, "\xef\xbb\xbf"); }

class FirstError : public pb::io::ErrorCollector {
 public:
  void RecordError(int line, pb::io::ColumnNumber column, std::string_view text) override {
    if (message.empty()) message = fmt::format("{}:{}: {}", line + 1, column + 1, text);
  }

  std::string message;
};

// Files name the payload of an Any in TensorFlow's package.
class PayloadFinder : public pb::TextFormat::Finder {
  const pb::Descriptor* FindAnyType(const pb::Message& /*any*/, const std::string& /*prefix*/,
                                    const std::string& name) const override {
    std::string_view rest = name;
    return absl::ConsumePrefix(&rest, "tensorflow.")
               ? FindType(rest)
               : pb::DescriptorPool::generated_pool()->FindMessageTypeByName(name);
  }
};

absl::Status Parse(std::string_view text, pb::Message& message, pb::TextFormat::ParseInfoTree* places) {
  FirstError error;
  const PayloadFinder finder;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetFinder(&finder);
  parser.SetRecursionLimit(wire::kMaxDepth);
  parser.WriteLocationsTo(places);
  if (parser.ParseFromString(WithoutByteOrderMark(text), &message)) return absl::OkStatus();
  return absl::InvalidArgumentError(error.message);
}

}  // namespace

std::optional<Container> TextContainer(std::string_view text) {
  text = WithoutByteOrderMark(text);
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  FirstError ignored;
  pb::io::Tokenizer tokens(&stream, &ignored);
  tokens.set_comment_style(pb::io::Tokenizer::SH_COMMENT_STYLE);
  tokens.Next();
  if (tokens.current().text == "version") return std::nullopt;
  for (const Container container : {Container::kGraphDef, Container::kMetaGraphDef, Container::kSavedModel}) {
    if (FindType(NameOf(container))->FindFieldByName(tokens.current().text) != nullptr) return container;
  }
  return std::nullopt;
}

absl::StatusOr<std::string> TextToBinary(std::string_view text, std::string_view type) {
  pb::Arena arena;
  pb::Message& message = NewMessage(type, arena);
  if (const absl::Status parsed = Parse(text, message, nullptr); !parsed.ok()) return parsed;
  std::string binary;
  {
    pb::io::StringOutputStream sink(&binary);
    pb::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&stream);
  }
  return binary;
}

absl::StatusOr<std::string> BinaryToText(std::string_view binary, std::string_view type) {
  pb::Arena arena;
  pb::Message& message = NewMessage(type, arena);
  if (!message.ParseFromString(binary)) return absl::InvalidArgumentError("it is nested too deeply for text");
  const size_t size = message.ByteSizeLong();
  message.DiscardUnknownFields();
  if (message.ByteSizeLong() != size) {
    return absl::InvalidArgumentError("the model has fields that text cannot name; write it as binary (.pb)");
  }
  std::string text;
  pb::TextFormat::PrintToString(message, &text);
  return text;
}

std::string LocateInText(std::string_view, std::string_view, std::string_view, std::string_view) { return "1:1"; }

}  // namespace graft
