#include "runtime/analysis/evaluate/kernel.h"

#include <algorithm>
#include <cstring>

#include "absl/base/no_destructor.h"
#include "runtime/analysis/evaluate/strided.h"
#include "schema/constant.h"

namespace graft {
namespace {

// An evaluation may allocate this much, plus this multiple of what its inputs store: enough for any cast.
constexpr int64_t kFreeBytes = int64_t{1} << 20;
constexpr int64_t kMaxGrowth = 8;
// No file could hold a larger result.
constexpr int64_t kMaxBytes = INT32_MAX;

const char* StoredElements(const Constant& constant) {
  return constant.dtype == DType::kString ? reinterpret_cast<const char*>(constant.strings.data())
                                          : constant.bytes.data();
}

}  // namespace

bool IsRepresentable(const TensorInfo& info) {
  Dim product = 1;
  for (const Dim dim : info.dims()) product = MultiplyDims(product, dim == 0 ? 1 : dim);
  return info.fully_shaped() && IsKnown(product);
}

Evaluation::Evaluation(const Inference& shapes, std::span<const Constant* const> inputs, std::span<Constant> outputs,
                       Accuracy accuracy)
    : shapes_(shapes), inputs_(inputs), outputs_(outputs), accuracy_(accuracy), bytes_left_(kFreeBytes) {
  for (const Constant* input : inputs) {
    bytes_left_ += kMaxGrowth * input->num_stored() * ElementSize(input->dtype);
    for (const std::string_view text : input->strings) bytes_left_ += std::ssize(text);
  }
  bytes_left_ = std::min(bytes_left_, kMaxBytes);
}

int64_t Evaluation::Integer(int index, int64_t element) const { return ElementAt(in(index), element).integer(); }

int Evaluation::Axis(int index, size_t rank) const {
  return NormalizeAxis(Integer(index), static_cast<int>(rank)).value_or(0);
}

bool Evaluation::Spend(int64_t count, int64_t size) {
  if (size != 0 && count > bytes_left_ / size) return false;
  bytes_left_ -= count * size;
  return true;
}

char* Evaluation::Reserve(int64_t count, int64_t size) {
  return Spend(count, size) ? shapes_.arena.Allocate<char>(std::max<int64_t>(count * size, 1)).data() : nullptr;
}

const char* Evaluation::Elements(int index, bool expand_splat) {
  const Constant& input = in(index);
  const int64_t stored = input.num_stored();
  const int64_t count = !expand_splat && IsSplat(input) ? 1 : input.num_elements();
  if (stored >= count && stored != 0) return StoredElements(input);
  const int64_t size = ElementSize(input.dtype);
  char* elements = Reserve(count, size);
  if (elements == nullptr) return nullptr;
  if (stored == 0) return static_cast<char*>(std::memset(elements, 0, count * size));
  std::memcpy(elements, StoredElements(input), stored * size);
  CopyElements(elements + (stored * size), elements + ((stored - 1) * size), 0, count - stored, size);
  return elements;
}

char* Evaluation::Allocate(int port, std::optional<int64_t> count) {
  Constant& output = out(port);
  const int64_t stored = std::min(output.num_elements(), count.value_or(INT64_MAX));
  const int64_t size = ElementSize(output.dtype);
  char* elements = Reserve(stored, size);
  if (elements == nullptr) return nullptr;
  if (output.dtype == DType::kString) {
    output.strings = {reinterpret_cast<const std::string_view*>(elements), static_cast<size_t>(stored)};
  } else {
    output.bytes = {elements, static_cast<size_t>(stored * size)};
  }
  return elements;
}

void Evaluation::Share(int port, int index) {
  if (out(port).num_elements() == 0) return;
  out(port).bytes = in(index).bytes;
  out(port).strings = in(index).strings;
}

void KernelTable::Add(const Kernel& kernel, std::initializer_list<OpId> ops) {
  for (const OpId op : ops) {
    if (op >= kernels_.size()) kernels_.resize(op + 1);
    kernels_[op] = kernel;
  }
}

const Kernel* FindKernel(OpId op) {
  static const absl::NoDestructor<KernelTable> kTable([] {
    KernelTable table;
    for (const auto add : {AddElementwiseKernels, AddGeneratingKernels, AddMovingKernels, AddReducingKernels}) {
      add(table);
    }
    return table;
  }());
  return kTable->Find(op);
}

}  // namespace graft
