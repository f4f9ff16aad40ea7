// Estimates what a transpose costs on a GPU, and how much longer a kernel takes in one layout than in the other.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "schema/dtype.h"

namespace graft::layout {

enum class KernelClass : uint8_t {
  kIndifferent,
  kConvolution,
  kMatrixProduct,  // A convolution that in NHWC is one matrix product.
  kTrainingBatchNorm,
};

struct Kernel {
  KernelClass type = KernelClass::kIndifferent;
  DType dtype = DType::kFloat;
  int num_images = 0;  // Read or written.
  double bytes = 0;    // Of those images.
  // Of a convolution: the lesser of its numbers of input and output channels.
  double channels = 0;
};

struct Gpu {
  // All times are in microseconds.
  double TransposeTime(double bytes) const;
  // The kernel's time in NHWC less that in NCHW.
  double NchwAdvantage(const Kernel& kernel) const;

  std::string_view name;
  int generation;
  double gigabytes_per_second;  // Of its memory, by the data sheet.
};

std::span<const Gpu> AllGpus();
// Null if there is none of that name.
const Gpu* FindGpu(std::string_view name);

}  // namespace graft::layout
