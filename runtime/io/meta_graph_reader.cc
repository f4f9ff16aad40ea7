#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "runtime/io/flow_contexts.h"
#include "runtime/io/identify.h"
#include "runtime/io/meta_graph.h"
#include "runtime/io/tags.h"
#include "runtime/io/wire.h"
#include "schema/model.pb.h"

namespace graft {
namespace {

// TensorFlow only fetches or runs what these collections name. Any other may list a model's inputs, or, like
// while_context, a structure that gradients are later built on.
constexpr auto kFetchedCollections = std::to_array<std::string_view>({"activations",
                                                                      "global_step",
                                                                      "init_op",
                                                                      "iterators",
                                                                      "legacy_init_op",
                                                                      "local_init_op",
                                                                      "local_resources",
                                                                      "losses",
                                                                      "queue_runners",
                                                                      "ready_for_local_init_op",
                                                                      "ready_op",
                                                                      "regularization_losses",
                                                                      "resources",
                                                                      "saved_model_initializers",
                                                                      "saved_model_main_op",
                                                                      "saved_model_train_op",
                                                                      "summaries",
                                                                      "summary_op",
                                                                      "table_initializer",
                                                                      "train_op",
                                                                      "update_ops"});

bool IsOnlyFetched(std::string_view collection) {
  return collection.ends_with("variables") ||
         std::ranges::find(kFetchedCollections, collection) != kFetchedCollections.end();
}

struct NotInName {
  static std::string_view Find(std::string_view text, size_t from) {
    const auto in_name = [](char c) {
      return absl::ascii_isalnum(c) || std::string_view("_./->").find(c) != std::string_view::npos;
    };
    const auto* const found = std::find_if_not(text.begin() + from, text.end(), in_name);
    return {found, found == text.end() ? found : found + 1};
  }
};

// A collection's entry may be any message, or text such as JSON, and libraries define their own. So every string in it,
// however deep, is taken to name a node.
void AddNamesIn(std::string_view entry, bool fixed, MetaGraph& meta) {
  std::vector<std::string_view> pending = {entry};
  while (!pending.empty()) {
    const std::string_view bytes = pending.back();
    pending.pop_back();
    if (IsText(bytes)) {
      for (const std::string_view name : absl::StrSplit(bytes, NotInName(), absl::SkipEmpty())) {
        meta.references.push_back({std::string(name), fixed});
      }
    }
    // A message can pass for text, and the reverse.
    for (const wire::Field& field : wire::Fields(bytes)) {
      if (field.type() == wire::kBytes) pending.push_back(field.bytes);
    }
  }
}

void AddCollection(std::string_view key, const tf::CollectionDef& collection, MetaGraph& meta) {
  const bool fixed = !IsOnlyFetched(key);
  for (const std::string& name : collection.node_list().value()) meta.references.push_back({name, fixed});
  const size_t first = meta.references.size();
  for (const std::string& entry : collection.bytes_list().value()) AddNamesIn(entry, fixed, meta);
  for (Reference& reference : std::span(meta.references).subspan(first))
    reference.in_context = IsContextCollection(key);
  for (const auto& entry : collection.any_list().value()) AddNamesIn(entry.value(), fixed, meta);
}

void Flatten(const std::string& key, const tf::TensorInfo& info, std::vector<SignatureTensor>& tensors) {
  if (info.has_coo_sparse()) {
    tensors.push_back({key + ".indices", info.coo_sparse().indices_tensor_name(), DType::kInt64});
    tensors.push_back({key + ".values", info.coo_sparse().values_tensor_name(), static_cast<DType>(info.dtype())});
    tensors.push_back({key + ".dense_shape", info.coo_sparse().dense_shape_tensor_name(), DType::kInt64});
  } else if (info.has_composite_tensor()) {
    int index = 0;
    for (const auto& part : info.composite_tensor().components())
      Flatten(absl::StrCat(key, ".", index++), part, tensors);
  } else {
    tensors.push_back({key, info.name(), static_cast<DType>(info.dtype())});
    if (!info.has_tensor_shape() || info.tensor_shape().unknown_rank()) return;
    std::vector<int64_t>& dims = tensors.back().shape.emplace();
    for (const auto& dim : info.tensor_shape().dim()) dims.push_back(dim.size());
  }
}

template <typename Map>
std::vector<SignatureTensor> AddTensors(const Map& infos, bool fed, MetaGraph& meta) {
  std::vector<SignatureTensor> tensors;
  for (const auto& [key, info] : infos) Flatten(key, info, tensors);
  std::ranges::sort(tensors, {}, &SignatureTensor::key);
  for (const SignatureTensor& tensor : tensors) meta.references.push_back({tensor.tensor, fed});
  return tensors;
}

void AddObjectGraph(const tf::SavedObjectGraph& objects, MetaGraph& meta) {
  for (const auto& [name, function] : objects.concrete_functions()) meta.functions.push_back(name);
  for (const tf::SavedObject& object : objects.nodes()) {
    for (const std::string& name : object.function().concrete_functions()) meta.functions.push_back(name);
    if (object.has_bare_concrete_function()) {
      meta.functions.push_back(object.bare_concrete_function().concrete_function_name());
    }
    // The loader takes the value out of the node itself.
    if (object.has_constant()) meta.references.push_back({object.constant().operation(), true});
    if (object.has_captured_tensor()) {
      const tf::CapturedTensor& captured = object.captured_tensor();
      meta.functions.push_back(captured.concrete_function());
      meta.references.push_back({captured.name(), false, captured.concrete_function()});
    }
  }
}

}  // namespace

std::optional<MetaGraph> ReadMetaGraph(std::string_view serialized, Arena& arena, Faults& faults) {
  google::protobuf::Arena messages;
  tf::MetaGraphDef& def = *google::protobuf::Arena::Create<tf::MetaGraphDef>(&messages);
  wire::Reader reader(serialized);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag != tag::meta_graph_def::kGraphDef && !def.MergeFromString(field.whole)) {
      faults.Malformed(field.whole);
      return std::nullopt;
    }
  }
  if (!reader.rest().empty()) {
    faults.Malformed(reader.rest());
    return std::nullopt;
  }

  const tf::MetaGraphDef::MetaInfoDef& info = def.meta_info_def();
  MetaGraph meta{.source = serialized,
                 .graph_def = wire::MessageField(serialized, tag::meta_graph_def::kGraphDef, arena),
                 .tags = {info.tags().begin(), info.tags().end()},
                 .tensorflow_version = info.tensorflow_version(),
                 .has_object_graph = def.has_object_graph_def()};
  for (const auto& [name, signature] : def.signature_def()) {
    meta.signatures.push_back({name, signature.method_name(), AddTensors(signature.inputs(), true, meta),
                               AddTensors(signature.outputs(), false, meta)});
  }
  std::ranges::sort(meta.signatures, {}, &Signature::name);
  for (const auto& [key, collection] : def.collection_def()) AddCollection(key, collection, meta);
  for (const tf::AssetFileDef& asset : def.asset_file_def())
    meta.references.push_back({asset.tensor_info().name(), true});
  meta.references.push_back({def.saver_def().filename_tensor_name(), true});
  meta.references.push_back({def.saver_def().save_tensor_name()});
  meta.references.push_back({def.saver_def().restore_op_name()});
  for (const auto& [function, alias] : info.function_aliases()) meta.functions.push_back(function);
  AddObjectGraph(def.object_graph_def(), meta);
  return meta;
}

}  // namespace graft
