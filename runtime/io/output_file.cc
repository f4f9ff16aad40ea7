#include "runtime/io/output_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <climits>
#include <filesystem>
#include <random>
#include <vector>

#include "runtime/io/system_call.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

// Larger writes make the kernel look for huge free pages, which in a virtual machine are slow to come by.
constexpr size_t kMaxBatchBytes = size_t{256} << 10U;
constexpr size_t kMinPrefaultedBytes = size_t{32} << 10U;
constexpr int kMaxLinks = 40;  // As in Linux.

// A write that meets an unmapped page of the input goes on in ever smaller steps, at half the speed.
void Prefault(std::string_view bytes) {
  constexpr int kPopulateRead = 22;  // MADV_POPULATE_READ, which is only advice and newer than some C libraries.
  const size_t offset = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<char*>(bytes.data()) - offset, bytes.size() + offset, kPopulateRead);
}

bool WriteAll(int descriptor, std::span<const std::string_view> pieces) {
  std::vector<iovec> batch;
  size_t done = 0;  // Of the first piece.
  while (!pieces.empty()) {
    batch.clear();
    for (size_t i = 0, size = 0; i < pieces.size() && i < IOV_MAX && size < kMaxBatchBytes; ++i) {
      const std::string_view rest = pieces[i].substr(i == 0 ? done : 0, kMaxBatchBytes - size);
      if (rest.size() >= kMinPrefaultedBytes) Prefault(rest);
      batch.push_back({const_cast<char*>(rest.data()), rest.size()});
      size += rest.size();
    }
    const ssize_t written = TEMP_FAILURE_RETRY(writev(descriptor, batch.data(), static_cast<int>(batch.size())));
    if (written < 0) return false;
    for (done += written; !pieces.empty() && done >= pieces.front().size(); pieces = pieces.subspan(1)) {
      done -= pieces.front().size();
    }
  }
  return true;
}

// Writes beside `target`, and then takes its place. Where the file system allows, the file has no name until it is
// complete, so that not even a kill leaves anything behind.
bool Replace(const fs::path& target, const fs::path& temporary, const struct stat* old,
             std::span<const std::string_view> pieces, Durability durability) {
  const mode_t mode = old == nullptr ? 0666 : old->st_mode & 0777;
  Descriptor file(open(target.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  const std::string unnamed = absl::StrCat("/proc/self/fd/", file.get());
  const bool is_unnamed = file.is_open() && access(unnamed.c_str(), F_OK) == 0;
  if (!is_unnamed) file.Reset(open(temporary.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
  if (!file.is_open()) return false;
  if (old != nullptr) {
    // Either may be beyond this user or file system, and the file is then no less private than the old one.
    std::ignore = fchown(file.get(), old->st_uid, old->st_gid);
    std::ignore = fchmod(file.get(), mode);
  }
  // Claiming the space at once saves time. If there is none, the write says so.
  off_t size = 0;
  for (const std::string_view piece : pieces) size += std::ssize(piece);
  std::ignore = fallocate(file.get(), 0, 0, size);
  return WriteAll(file.get(), pieces) && (durability == Durability::kCached || fsync(file.get()) == 0) &&
         (!is_unnamed || linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary.c_str(), AT_SYMLINK_FOLLOW) == 0) &&
         file.Reset(-1) && rename(temporary.c_str(), target.c_str()) == 0;
}

}  // namespace

bool IsStream(const std::string& path) {
  std::error_code ignored;
  return path == "-" || path == "/dev/stdout" || path == "/dev/stderr" || path.starts_with("/dev/fd/") ||
         fs::is_other(path, ignored);
}

std::string Destination(const std::string& path, std::error_code& error) {
  fs::path target = fs::absolute(path, error);
  for (int links = 0; !error; ++links) {
    target = fs::weakly_canonical(target, error);
    if (!target.has_filename()) target = target.parent_path();
    // That leaves a link whose target does not exist yet.
    if (std::error_code absent; error || !fs::is_symlink(target, absent)) break;
    target = target.parent_path() / fs::read_symlink(target, error);
    if (links == kMaxLinks) error = std::make_error_code(std::errc::too_many_symbolic_link_levels);
  }
  return target;
}

std::string TemporaryName() {
  std::random_device random;
  return absl::StrCat(".graft-", absl::Hex(random()), absl::Hex(random()), ".tmp");
}

absl::Status WriteFile(const std::string& path, std::span<const std::string_view> pieces, Durability durability) {
  if (path == "-") return WriteAll(STDOUT_FILENO, pieces) ? absl::OkStatus() : FileError(path, "write");
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (IsStream(path) || (exists && S_ISDIR(old.st_mode))) {
    Descriptor stream(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));  // A folder fails here.
    const bool written = stream.is_open() && WriteAll(stream.get(), pieces) && stream.Reset(-1);
    return written ? absl::OkStatus() : FileError(path, "write");
  }
  // Renaming would ignore a file's write protection.
  if (exists && access(path.c_str(), W_OK) != 0) return FileError(path, "write");

  std::error_code error;
  const fs::path target = Destination(path, error);
  if (!error && path.ends_with('/')) error = std::make_error_code(std::errc::is_a_directory);
  if (error) return FileError(path, "write", error);
  const fs::path temporary = target.parent_path() / TemporaryName();
  if (Replace(target, temporary, exists ? &old : nullptr, pieces, durability)) return absl::OkStatus();
  const absl::Status failure = FileError(path, "write");
  unlink(temporary.c_str());
  return failure;
}

}  // namespace graft
