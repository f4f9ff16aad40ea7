#include "gpu_layout/function_header.h"

#include <algorithm>
#include <string>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "gpu_layout/turned_kind.h"
#include "runtime/io/tags.h"
#include "runtime/io/wire.h"
#include "schema/function_attrs.h"
#include "schema/graph.pb.h"

namespace graft::layout {
namespace {

tf::FunctionDef HeaderOf(const Function& function) {
  tf::FunctionDef header;
  for (const wire::Field& field : wire::Fields(function.source.empty() ? function.header : function.source)) {
    using namespace tag::function_def;  // NOLINT(google-build-using-namespace)
    if (field.tag == kNodeDef || field.tag == kRet || field.tag == kAttr) continue;
    (void)header.MergeFromString(field.whole);  // The reader has checked it.
  }
  return header;
}

void TurnShape(tf::TensorShapeProto& shape, int rank, Layout to) {
  const tf::TensorShapeProto original = shape;
  shape.Clear();
  if (original.dim_size() != rank) return shape.set_unknown_rank(true);
  for (const int64_t axis : TurnOrder(to, rank)) *shape.add_dim() = original.dim(static_cast<int>(axis));
}

std::string SerializeInOrder(const tf::FunctionDef& header) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    (void)header.SerializeToCodedStream(&coded);
  }
  return bytes;
}

const TensorInfo* DescribeVariable(const tf::TensorShapeProto& shape, Arena& arena) {
  if (shape.unknown_rank() || shape.dim_size() > kMaxRank) return nullptr;
  Axes dims;
  for (const auto& dim : shape.dim()) dims.push_back(dim.size() < 0 ? kUnknownDim : dim.size());
  return arena.New(
      TensorInfo{.dim_data = arena.CopyArray<Dim>(dims).data(), .rank = static_cast<int16_t>(dims.size())});
}

}  // namespace

std::vector<TensorInfo> DeclaredArguments(const Function& function, Arena& arena) {
  static constexpr Dim kNoSizes[kMaxImageRank] = {kUnknownDim, kUnknownDim, kUnknownDim, kUnknownDim, kUnknownDim};
  const tf::FunctionDef header = HeaderOf(function);
  const NamedValue* listed = FindFunctionAttr(function.attrs, FunctionAttr::kInputShapes);
  const std::span<const Value> shapes = listed == nullptr ? std::span<const Value>() : listed->value.items();
  std::vector<TensorInfo> declared(function.arguments.size());
  for (int i = 0; i < std::min<int64_t>(std::ssize(declared), header.signature().input_arg_size()); ++i) {
    const tf::OpDef::ArgDef& argument = header.signature().input_arg(i);
    if (argument.type() == tf::DT_RESOURCE) {
      if (argument.handle_data_size() == 1) {
        declared[i] = {.variable = DescribeVariable(argument.handle_data(0).shape(), arena), .rank = 0};
      }
    } else if (shapes.size() == declared.size() && IsImageRank(std::ssize(shapes[i].items()))) {
      declared[i] = {.dim_data = kNoSizes, .rank = static_cast<int16_t>(shapes[i].items().size())};
    }
  }
  return declared;
}

void CopyHeader(Module& module, const Function& original, Function& variant, std::span<const int> turned_ranks,
                Layout to) {
  tf::FunctionDef header = HeaderOf(original);
  header.mutable_signature()->set_name(variant.name);
  for (auto& [index, attrs] : *header.mutable_arg_attr()) {
    const auto hint = attrs.mutable_attr()->find("_output_shapes");
    if (index >= turned_ranks.size() || turned_ranks[index] == 0 || hint == attrs.mutable_attr()->end()) continue;
    if (hint->second.has_shape()) {
      TurnShape(*hint->second.mutable_shape(), turned_ranks[index], to);
    } else {
      for (auto& shape : *hint->second.mutable_list()->mutable_shape()) TurnShape(shape, turned_ranks[index], to);
    }
  }
  variant.header = module.arena().Copy(SerializeInOrder(header));
  variant.is_stateful = original.is_stateful;
  variant.attrs = original.attrs;
  // A partner shares the original's layout.
  std::erase_if(variant.attrs,
                [](const NamedValue& attr) { return ClassifyFunctionAttr(attr) == FunctionAttr::kPartner; });
  for (NamedValue& attr : variant.attrs) {
    if (ClassifyFunctionAttr(attr) == FunctionAttr::kInputShapes)
      attr.value = TurnedShapes(attr.value, turned_ranks, to, module.arena());
  }
  module.ops().AddFunction(wire::StringField(variant.header, tag::function_def::kSignature));
}

}  // namespace graft::layout
