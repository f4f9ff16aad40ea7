// Prints the cost model's figures for sm90, in microseconds. Each line of the input describes a convolution as
// "DTYPE IS_PRODUCT INPUT_BYTES OUTPUT_BYTES CHANNELS", and gets "TRANSPOSE_OF_INPUT NCHW_LESS_NHWC".
#include <iostream>
#include <string>

#include "gpu_layout/cost_model.h"

int main() {
  using graft::layout::KernelClass;
  const graft::layout::Gpu& gpu = *graft::layout::FindGpu("sm90");
  std::string dtype;
  bool is_product = false;
  double input_bytes = 0;
  double output_bytes = 0;
  double channels = 0;
  while (std::cin >> dtype >> is_product >> input_bytes >> output_bytes >> channels) {
    const graft::layout::Kernel kernel = {.type = is_product ? KernelClass::kMatrixProduct : KernelClass::kConvolution,
                                          .dtype = graft::DTypeNamed(dtype).value_or(graft::DType::kInvalid),
                                          .num_images = 2,
                                          .bytes = input_bytes + output_bytes,
                                          .channels = channels};
    std::cout << gpu.TransposeTime(input_bytes) << ' ' << -gpu.NchwAdvantage(kernel) << '\n';
  }
  return std::cin.eof() ? 0 : 1;
}
