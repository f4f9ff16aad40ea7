#include "runtime/io/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>

#include "runtime/io/system_call.h"
#include "runtime/io/wire.h"

namespace graft {
namespace {

// A smaller file is mostly nodes, all of which will be read, and mapping it at once saves the page faults.
constexpr size_t kMaxPrefaultedBytes = size_t{32} << 20U;

}  // namespace

absl::StatusOr<std::unique_ptr<InputFile>> InputFile::Open(const std::string& path) {
  const Descriptor descriptor(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info = {};
  if (!descriptor.is_open() || fstat(descriptor.get(), &info) != 0) return FileError(path, "read");

  auto file = std::make_unique<InputFile>();
  if (const auto size = static_cast<size_t>(info.st_size); S_ISREG(info.st_mode) && size > 0) {
    const int flags = MAP_PRIVATE | (size <= kMaxPrefaultedBytes ? MAP_POPULATE : 0);
    void* start = mmap(nullptr, size, PROT_READ, flags, descriptor.get(), 0);
    if (start == MAP_FAILED) return FileError(path, "read");
    file->mapping_ = {static_cast<const char*>(start), size};
    return file;
  }

  std::array<char, size_t{1} << 16U> block{};
  while (const ssize_t size = TEMP_FAILURE_RETRY(read(descriptor.get(), block.data(), block.size()))) {
    if (size < 0) return FileError(path, "read");
    if (file->buffer_.size() + size > wire::kMaxMessageBytes) {
      return FileError(path, "read more than 2 GiB", std::make_error_code(std::errc::file_too_large));
    }
    file->buffer_.append(block.data(), size);
  }
  return file;
}

InputFile::~InputFile() {
  if (!mapping_.empty()) munmap(const_cast<char*>(mapping_.data()), mapping_.size());
}

}  // namespace graft
