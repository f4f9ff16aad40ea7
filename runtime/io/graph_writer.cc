#include "runtime/io/graph_writer.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "runtime/io/body_writer.h"
#include "runtime/io/tags.h"
#include "runtime/io/wire.h"

namespace graft {
namespace {

bool IsNew(const Function* function) { return function->source.empty(); }

// The function that a FunctionDef of the source became, or null if it was removed.
const Function* FindParsed(const Module& module, std::string_view function_def) {
  std::string_view name;
  for (const wire::Field& field : wire::Fields(function_def)) {
    if (field.tag != tag::function_def::kSignature) continue;
    if (const std::string_view given = wire::StringField(field.bytes, tag::op_def::kName); !given.empty()) name = given;
  }
  const Function* function = module.FindFunction(name);
  return function == nullptr || IsNew(function) ? nullptr : function;
}

bool IsLibraryEdited(const Module& module) {
  const auto edited = [](const Function* function) { return IsNew(function) || function->body.version() != 0; };
  if (std::ranges::any_of(module.functions(), edited)) return true;
  for (const wire::Field& library : wire::Fields(module.source)) {
    if (library.tag != tag::graph_def::kLibrary) continue;
    for (const wire::Field& field : wire::Fields(library.bytes)) {
      if (field.tag == tag::library::kFunction && FindParsed(module, field.bytes) == nullptr) return true;
    }
  }
  return false;
}

void WriteStringEntry(uint32_t tag, std::string_view key, std::string_view value, Rope& out) {
  std::string entry;
  wire::AppendField(entry, tag::map_entry::kKey, key);
  wire::AppendField(entry, tag::map_entry::kValue, value);
  out.AppendHeader(tag, entry.size());
  out.AppendCopy(entry);
}

void WriteEditedFunction(const Module& module, const Function& function, Rope& out) {
  BodyWriter body(module, &function, out);
  absl::flat_hash_map<std::string_view, Tensor> respelled;
  for (const NodeId result : function.results) {
    if (body.NeedsRespelling(result)) respelled[function.body.name(result)] = function.body.input(result, 0);
  }
  for (const wire::Field& field : wire::Fields(function.source)) {
    if (field.tag == tag::function_def::kNodeDef) {
      body.WriteParsed(field);
      continue;
    }
    const auto result = field.tag == tag::function_def::kRet
                            ? respelled.find(wire::StringField(field.bytes, tag::map_entry::kKey))
                            : respelled.end();
    if (result == respelled.end()) {
      out.Append(field.whole);
    } else {
      WriteStringEntry(field.tag, result->first, body.Spell(result->second), out);
    }
  }
  body.Finish();
}

void AppendArgDefs(const Graph& body, std::span<const NodeId> nodes, uint32_t tag, std::string& signature) {
  for (const NodeId node : nodes) {
    std::string arg;
    wire::AppendField(arg, tag::arg_def::kName, body.name(node));
    wire::AppendVarint(arg, tag::arg_def::kType);
    wire::AppendVarint(arg, static_cast<uint64_t>(body.kind(node).attr("T").dtype()));
    wire::AppendField(signature, tag, arg);
  }
}

std::vector<std::string_view> ControlOutputsOf(const Graph& graph) {
  std::vector<std::string_view> names;
  for (NodeId node = 0; node < graph.id_limit(); ++node) {
    if (graph.alive(node) && graph.Has(node, flag::kControlOutput)) names.push_back(graph.name(node));
  }
  return names;
}

void WriteSignature(const Function& function, std::span<const std::string_view> control_outputs, Rope& out) {
  std::string signature;
  wire::AppendField(signature, tag::op_def::kName, function.name);
  AppendArgDefs(function.body, function.arguments, tag::op_def::kInputArg, signature);
  AppendArgDefs(function.body, function.results, tag::op_def::kOutputArg, signature);
  if (function.is_stateful) {
    wire::AppendVarint(signature, tag::op_def::kIsStateful);
    wire::AppendVarint(signature, 1);
  }
  for (const std::string_view name : control_outputs) wire::AppendField(signature, tag::op_def::kControlOutput, name);
  out.AppendHeader(tag::function_def::kSignature, signature.size());
  out.AppendCopy(signature);
}

void WriteNewFunction(const Module& module, const Function& function, Rope& out) {
  const Graph& graph = function.body;
  std::vector<std::string_view> control_outputs;
  if (function.header.empty()) {
    control_outputs = ControlOutputsOf(graph);
    WriteSignature(function, control_outputs, out);
  } else {
    out.Append(function.header);
  }

  BodyWriter body(module, &function, out);
  body.Finish();
  for (const NodeId result : function.results) {
    WriteStringEntry(tag::function_def::kRet, graph.name(result), body.Spell(graph.input(result, 0)), out);
  }
  for (const NamedValue& attr : function.attrs) WriteAttr(tag::function_def::kAttr, attr, out);
  for (const std::string_view name : control_outputs) WriteStringEntry(tag::function_def::kControlRet, name, name, out);
}

void WriteFunction(const Module& module, const Function& function, Rope& out) {
  const Rope::OpenField open = out.Open(tag::library::kFunction);
  (IsNew(&function) ? WriteNewFunction : WriteEditedFunction)(module, function, out);
  out.Close(open);
}

void WriteLibrary(const Module& module, std::string_view source, bool with_new_functions, Rope& out) {
  const Rope::OpenField open = out.Open(tag::graph_def::kLibrary);
  for (const wire::Field& field : wire::Fields(source)) {
    if (field.tag != tag::library::kFunction) {
      out.Append(field.whole);
    } else if (const Function* function = FindParsed(module, field.bytes)) {
      function->body.version() == 0 ? out.Append(field.whole) : WriteFunction(module, *function, out);
    }
  }
  for (const Function* function : module.functions()) {
    if (with_new_functions && IsNew(function)) WriteFunction(module, *function, out);
  }
  out.Close(open);
}

// A key is "node@function", with no function for the top level.
bool HasNode(const Module& module, std::string_view key) {
  const size_t at = key.find('@');
  if (at == std::string_view::npos || at + 1 == key.size()) return module.graph().Find(key.substr(0, at)) != kNoNode;
  const Function* function = module.FindFunction(key.substr(at + 1));
  return function != nullptr && function->body.Find(key.substr(0, at)) != kNoNode;
}

void WriteDebugInfo(const Module& module, std::string_view source, Rope& out) {
  const Rope::OpenField open = out.Open(tag::graph_def::kDebugInfo);
  for (const wire::Field& field : wire::Fields(source)) {
    const bool about_node = field.tag == tag::debug_info::kTraces || field.tag == tag::debug_info::kNameToTraceId;
    if (!about_node || HasNode(module, wire::StringField(field.bytes, tag::map_entry::kKey))) out.Append(field.whole);
  }
  out.Close(open);
}

}  // namespace

bool IsEdited(const Module& module) {
  return module.graph().version() != 0 || (module.source.empty() && module.graph().id_limit() != 0) ||
         IsLibraryEdited(module);
}

void WriteGraph(const Module& module, Rope& out) {
  if (!IsEdited(module)) {
    out.Append(module.source);
    return;
  }
  BodyWriter body(module, nullptr, out);
  bool new_functions_left = std::ranges::any_of(module.functions(), IsNew);
  for (const wire::Field& field : wire::Fields(module.source)) {
    switch (field.tag) {
      case tag::graph_def::kNode:
        body.WriteParsed(field);
        break;
      case tag::graph_def::kLibrary:
        WriteLibrary(module, field.bytes, std::exchange(new_functions_left, false), out);
        break;
      case tag::graph_def::kDebugInfo:
        WriteDebugInfo(module, field.bytes, out);
        break;
      default:
        out.Append(field.whole);
    }
  }
  body.Finish();
  if (new_functions_left) WriteLibrary(module, {}, true, out);
}

}  // namespace graft
