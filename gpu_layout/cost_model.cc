#include "gpu_layout/cost_model.h"

#include <algorithm>

namespace graft::layout {
namespace {

// P100, P40, V100, T4, A100, A10, L4 and H100.
constexpr Gpu kGpus[] = {{"sm60", 60, 732},  {"sm61", 61, 346}, {"sm70", 70, 900}, {"sm75", 75, 320},
                         {"sm80", 80, 2039}, {"sm86", 86, 600}, {"sm89", 89, 300}, {"sm90", 90, 3350}};

// Fitted to the even layers of bench/layout/h100.csv. For any other GPU they are estimates.
constexpr double kLaunchTime = 1.7;
// Against the memory's bandwidth. It is over 1, since much of an image that was just written is still in the cache.
constexpr double kTransposeSpeed = 1.2;
// What a convolution loses in NCHW, in transposes of both its images: with tensor cores, and as a matrix product.
constexpr double kFloatLoss = 1.4;
constexpr double kHalfLoss = 1.9;
constexpr double kProductLoss = 0.2;
// A float convolution of fewer channels than this, such as a model's first, has no better layout.
constexpr double kMinFloatChannels = 8;

// Where tensor cores do the work, cuDNN's kernels are NHWC at heart. Floats count, as TensorFlow runs them in TF32.
bool UsesTensorCores(int generation, DType dtype) {
  return (dtype == DType::kHalf && generation >= 70) ||
         ((dtype == DType::kBfloat16 || dtype == DType::kFloat) && generation >= 80);
}

}  // namespace

double Gpu::TransposeTime(double bytes) const {
  return kLaunchTime + (2 * bytes / (kTransposeSpeed * gigabytes_per_second * 1e3));
}

double Gpu::NchwAdvantage(const Kernel& kernel) const {
  if (kernel.type == KernelClass::kIndifferent || kernel.num_images == 0) return 0;
  const double transposing = kernel.num_images * TransposeTime(kernel.bytes / kernel.num_images);
  if (kernel.type == KernelClass::kMatrixProduct) return -kProductLoss * transposing;
  // TensorFlow itself turns the images of these to NCHW and back.
  if (kernel.type == KernelClass::kTrainingBatchNorm || !UsesTensorCores(generation, kernel.dtype)) return transposing;
  if (kernel.dtype != DType::kFloat) return -kHalfLoss * transposing;
  return kernel.channels < kMinFloatChannels ? 0 : -kFloatLoss * transposing;
}

std::span<const Gpu> AllGpus() { return kGpus; }

const Gpu* FindGpu(std::string_view name) {
  const Gpu* found = std::ranges::find(kGpus, name, &Gpu::name);
  return found == std::end(kGpus) ? nullptr : found;
}

}  // namespace graft::layout
