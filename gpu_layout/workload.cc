#include "gpu_layout/workload.h"

#include <algorithm>

namespace graft::layout {
namespace {

constexpr double kAssumedSize = 32;

double SizeOf(Dim dim) { return IsKnown(dim) ? static_cast<double>(dim) : kAssumedSize; }

bool AllOnes(Value list) {
  return std::ranges::all_of(list.items(), [](Value item) { return item.integer() == 1; });
}

// `image` is the input of the convolution, also where `kind` is one of its gradients.
bool IsMatrixProduct(const Kind& kind, const Axes& image, Layout layout, const TensorInfo& filter) {
  const std::string_view padding = kind.attr("padding").text();
  if (filter.rank != std::ssize(image) || padding == "EXPLICIT" || !AllOnes(kind.attr("dilations"))) return false;
  const Dim channels = layout == Layout::kNhwc ? image.back() : image[1];
  const bool is_grouped = IsKnown(channels) && IsKnown(filter.dim(-2)) && channels != filter.dim(-2);
  if (is_grouped) return false;
  const std::span<const Dim> window = filter.dims().first(filter.rank - 2);
  if (Product(window) == 1 && AllOnes(kind.attr("strides"))) return true;
  const std::span<const Dim> extent = std::span(image).subspan(layout == Layout::kNhwc ? 1 : 2, window.size());
  return padding == "VALID" && std::ranges::equal(window, extent, SameDim);
}

}  // namespace

double BytesOf(std::span<const Dim> dims, DType type) {
  double bytes = InfoOf(type).size;
  for (const Dim dim : dims) bytes *= SizeOf(dim);
  return bytes;
}

Kernel DescribeKernel(const Classifier& classifier, const Role& role) {
  const Graph& graph = classifier.graph();
  const Kind& kind = graph.kind(role.node);
  const auto dims_of = [&](Tensor image) { return ImageDims(classifier.InfoOf(image), role.rank); };
  const Tensor output = {role.node, 0};

  Kernel kernel = {.dtype = kind.attr("T").dtype()};
  const auto count = [&](Tensor image) {
    ++kernel.num_images;
    kernel.bytes += BytesOf(dims_of(image), kernel.dtype);
  };
  for (int index = 0; index < kind.num_inputs; ++index) {
    if (role.input(index) == Port::kImage) count(graph.input(role.node, index));
  }
  if (role.output == Port::kImage) count(output);

  if (role.op->form == Form::kConvolution) {
    const Tensor image = role.input(0) == Port::kImage ? graph.input(role.node, 0) : output;
    const TensorInfo& filter = classifier.InfoOf(role.output == Port::kImage ? graph.input(role.node, 1) : output);
    const bool is_product = IsMatrixProduct(kind, dims_of(image), Opposite(classifier.to()), filter);
    kernel.type = is_product ? KernelClass::kMatrixProduct : KernelClass::kConvolution;
    kernel.channels = std::min(SizeOf(filter.dim(-2)), SizeOf(filter.dim(-1)));
  } else if (kind.attr("is_training").is_true()) {
    kernel.type = KernelClass::kTrainingBatchNorm;
  }
  return kernel;
}

}  // namespace graft::layout
