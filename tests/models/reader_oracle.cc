#include "tests/models/reader_oracle.h"

#include <map>
#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "runtime/io/graph_reader.h"
#include "runtime/io/graph_writer.h"
#include "runtime/io/model.h"
#include "runtime/io/tensor_name.h"
#include "runtime/io/text/text_format.h"
#include "schema/attr_proto.h"

namespace graft {
namespace {

namespace pb = google::protobuf;
using Nodes = pb::RepeatedPtrField<tf::NodeDef>;

// Graft counts depth from each attr, and so accepts a little more than Protobuf does.
bool ParseDeep(std::string_view bytes, pb::Message& message) {
  pb::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(200);
  return message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

bool ParseText(std::string_view text, tf::GraphDef& graph) {
  struct Quiet : pb::io::ErrorCollector {
    void RecordError(int /*line*/, pb::io::ColumnNumber /*column*/, std::string_view /*message*/) override {}
  } quiet;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&quiet);
  parser.SetRecursionLimit(100);
  tf::GraphDef parsed;
  if (!parser.ParseFromString(text, &parsed)) return false;
  graph = parsed;  // Only in a copy does the last of two equal keys replace the first.
  return true;
}

// Equal for equal messages, with all NaNs alike.
std::string Print(const pb::Message& message) {
  std::string text;
  pb::TextFormat::PrintToString(message, &text);
  return text;
}

bool SameAttrs(const Kind& kind, const tf::NodeDef& node) {
  Arena arena;
  const std::vector<NamedValue> attrs = kind.ListAttrs();
  return attrs.size() == node.attr().size() && std::ranges::all_of(attrs, [&](const NamedValue& attr) {
           const auto entry = node.attr().find(attr.name);
           if (entry == node.attr().end()) return false;
           const Value expected = FromProto(entry->second, arena);
           return expected.known() ? Identical(expected, attr.value) : attr.value.is(Value::Type::kOpaque);
         });
}

bool SameNodes(const Module& module, const Graph& graph, NodeId first, const Nodes& nodes) {
  if (first + nodes.size() > graph.id_limit()) return false;
  for (const tf::NodeDef& node : nodes) {
    const NodeId id = graph.Renumbered(first++);
    if (graph.name(id) != node.name() || module.ops().name(graph.op(id)) != node.op() ||
        module.values()[graph.device(id)].text() != node.device() || !SameAttrs(graph.kind(id), node) ||
        std::ssize(graph.all_inputs(id)) != node.input_size()) {
      return false;
    }
    for (int i = 0; i < node.input_size(); ++i) {
      const Tensor input = graph.input(id, i);
      if (!node.input(i).starts_with(absl::StrCat(input.port == kControlPort ? "^" : "", graph.name(input.node)))) {
        return false;
      }
    }
  }
  return true;
}

// Takes out what a writer may spell another way: a repeated control input, and a port's leading zeros, or itself if 0.
void Normalize(std::string& input) {
  const TensorName name = ParseTensorName(input);
  if (name.port != kControlPort) input = absl::StrCat(name.node, ":", name.port);
}

void Normalize(Nodes& nodes) {
  for (tf::NodeDef& node : nodes) {
    std::set<std::string> controls;
    const auto inputs = std::exchange(*node.mutable_input(), {});
    for (std::string input : inputs) {
      Normalize(input);
      if (!input.starts_with('^') || controls.insert(input).second) node.add_input(input);
    }
  }
}

std::string PrintNormalized(tf::GraphDef graph) {
  graph.clear_debug_info();
  Normalize(*graph.mutable_node());
  for (tf::FunctionDef& function : *graph.mutable_library()->mutable_function()) {
    Normalize(*function.mutable_node_def());
    for (auto& [name, value] : *function.mutable_ret()) Normalize(value);
  }
  return Print(graph);
}

// Makes the writer serialize every node anew.
void TouchAll(Module& module) {
  for (Graph* graph : module.AllGraphs()) {
    for (NodeId node = 0; node < graph->id_limit(); ++node) {
      const ValueId device = graph->device(node);
      graph->SetDevice(node, module.values().InternString("elsewhere"));
      graph->SetDevice(node, device);
      if (node % 2 == 0) graph->SetFlags(node, flag::kRedefined);
    }
  }
}

std::string CheckPrinter(std::string_view bytes, const tf::GraphDef& expected) {
  const absl::StatusOr<std::string> text = BinaryToText(bytes, "GraphDef");
  if (!text.ok()) return absl::StrContains(text.status().message(), "unknown") ? "" : "a valid graph has no text";
  tf::GraphDef actual;
  return ParseText(*text, actual) && Print(actual) == Print(expected) ? "" : "the text written means another graph";
}

std::string CheckBinary(std::string_view bytes) {
  tf::GraphDef expected;
  const bool is_message = expected.ParseFromString(bytes);
  Module module;
  Faults faults;
  ReadGraph(bytes, module, faults);
  if (faults.malformed()) return is_message ? "only Protobuf accepts the binary" : "";
  if (!is_message) return ParseDeep(bytes, expected) ? "" : "only Graft accepts the binary";
  if (std::string problem = CheckPrinter(bytes, expected); !problem.empty()) return problem;
  if (!faults.list().empty()) return "";

  if (module.producer != expected.versions().producer() || module.graph().id_limit() != expected.node_size() ||
      !SameNodes(module, module.graph(), 0, expected.node())) {
    return "the nodes differ";
  }
  for (const tf::FunctionDef& def : expected.library().function()) {
    const Function* function = module.FindFunction(def.signature().name());
    if (function == nullptr || std::ssize(function->results) != def.signature().output_arg_size() ||
        !SameNodes(module, function->body, def.signature().input_arg_size(), def.node_def())) {
      return "a function differs";
    }
  }

  TouchAll(module);
  Rope written;
  WriteGraph(module, written);
  tf::GraphDef actual;
  const bool same = actual.ParseFromString(written.Flatten()) && PrintNormalized(actual) == PrintNormalized(expected);
  return same ? "" : "the binary written means another graph";
}

std::string CheckText(std::string_view text) {
  const absl::StatusOr<std::string> binary = TextToBinary(text, "GraphDef");
  tf::GraphDef expected;
  // Graft reads a little more than Protobuf does, and ends a comment at a lone carriage return.
  if (!ParseText(text, expected) || (absl::StrContains(text, '#') && absl::StrContains(text, '\r'))) return "";
  if (!binary.ok()) return absl::StrCat("only Protobuf accepts the text: ", binary.status().message());
  tf::GraphDef actual;
  // Only Protobuf's binary parser checks that strings are UTF-8.
  if (!actual.ParseFromString(*binary))
    return actual.ParseFromString(expected.SerializeAsString()) ? "corrupt binary" : "";
  return Print(actual) == Print(expected) ? "" : "the text was read as another graph";
}

std::string CheckFile(std::string_view bytes) {
  absl::StatusOr<Model> model = Model::Parse(bytes, "file");
  if (!model.ok()) return model.status().message().starts_with("file:") ? "" : "an error does not name the file";
  if (!model->MarkRoots().ok()) return "a valid model has no roots";
  if (model->encoding() == Encoding::kBinary && !model->gzipped() &&
      model->Serialize(Encoding::kBinary) != absl::StatusOr<std::string>(bytes)) {
    return "an untouched model changed";
  }
  for (Module* module : model->modules()) TouchAll(*module);
  const absl::StatusOr<std::string> written = model->Serialize(Encoding::kBinary);
  if (!written.ok()) return "a model cannot be written";
  model->Serialize(Encoding::kText).IgnoreError();
  return "";
}

}  // namespace

std::string FindDisagreement(std::string_view bytes) {
  return absl::StrCat(CheckBinary(bytes), CheckText(bytes), CheckFile(bytes));
}

}  // namespace graft
