// Strided views of arrays, whatever their dtype. Transposing, slicing, tiling and broadcasting are all reads of one.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/analysis/op_shapes/inference.h"

namespace graft {

// Copies `count` elements of `size` bytes, `stride` elements apart in the source, to consecutive places.
void CopyElements(char* to, const char* from, int64_t stride, int64_t count, int64_t size);

// Computing or copying this many bytes takes several times as long as starting a thread.
inline constexpr int64_t kBytesPerThread = int64_t{256} << 10;

// Offsets and strides count elements.
struct View {
  // All of a row-major array.
  static View Whole(std::span<const int64_t> dims);
  // A row-major array of shape `from`, repeated to shape `to`.
  static View Broadcasting(std::span<const int64_t> from, std::span<const int64_t> to);

  void AddAxis(int64_t size, int64_t stride) {
    sizes.push_back(size);
    strides.push_back(stride);
  }

  Dims sizes;
  Dims strides;
  int64_t offset = 0;
};

// Reads a view's elements in row-major order, a few at a time.
class ViewReader {
 public:
  ViewReader(const char* elements, int64_t element_size, const View& view);

  // Starts at the element with this index instead of the first. Nothing may have been read.
  void StartAt(int64_t index);
  // Copies the next `count` elements.
  void Read(int64_t count, char* to);
  // The same, but returns them where they lie if they are consecutive there.
  const char* Next(int64_t count, char* scratch);

 private:
  void Advance(int64_t count);
  // Where the next rows are columns of the source, copies some tile by tile, so that each cache line is fetched once.
  // Returns how many elements that was.
  int64_t ReadTransposedRows(int64_t limit, char* to);

  const char* elements_;
  int64_t element_size_;
  View view_;  // With as few axes as possible, but at least one, the innermost first. Its offset moves along.
  Dims position_;
};

}  // namespace graft
