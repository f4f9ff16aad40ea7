#include "runtime/io/saved_model_folder.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "fmt/format.h"
#include "runtime/io/fault.h"
#include "runtime/io/output_file.h"
#include "runtime/io/system_call.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

// In the order in which TensorFlow looks for them, which is that of Encoding.
constexpr auto kGraphFiles = std::to_array<std::string_view>({"saved_model.pb", "saved_model.pbtxt"});
constexpr std::string_view kFingerprint = "fingerprint.pb";
constexpr auto kOtherStandardFiles = std::to_array<std::string_view>(
    {"variables", "assets", "assets.extra", "debug", kFingerprint, "keras_metadata.pb", "tfhub_module.pb"});

bool IsAmong(const fs::path& path, std::span<const std::string_view> names) {
  return std::ranges::find(names, path.filename().native()) != names.end();
}

bool IsStandard(const fs::path& path) { return IsAmong(path, kGraphFiles) || IsAmong(path, kOtherStandardFiles); }

fs::path GraphFileIn(const fs::path& folder) {
  std::error_code error;
  for (const std::string_view name : kGraphFiles) {
    if (fs::is_regular_file(folder / name, error)) return folder / name;
  }
  return {};
}

std::vector<fs::path> List(const fs::path& folder) {
  std::vector<fs::path> entries(fs::directory_iterator(folder), {});
  std::ranges::sort(entries);
  return entries;
}

bool Contains(const fs::path& folder, const fs::path& path) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

std::string Advice(const fs::path& folder) {
  const std::vector<fs::path> entries = List(folder);
  for (const fs::path& entry : entries) {
    if (!GraphFileIn(entry).empty()) return fmt::format("; did you mean {}?", Quote(entry.native()));
  }
  for (const fs::path& entry : entries) {
    const fs::path extension = entry.extension();
    if (!IsStandard(entry) && (extension == ".meta" || extension == ".pb" || extension == ".pbtxt")) {
      return fmt::format("; give Graft one graph file, such as {}", Quote(entry.native()));
    }
  }
  if (const fs::path parent = fs::canonical(folder).parent_path(); !GraphFileIn(parent).empty()) {
    return fmt::format("; did you mean the folder that it is in, {}?", Quote(parent.native()));
  }
  if (std::ranges::any_of(entries, [](const fs::path& entry) { return entry.extension() == ".index"; })) {
    return ", only a checkpoint of weights; write a model with tf.saved_model.save";
  }
  return "; give Graft a folder that tf.saved_model.save wrote, or a graph file";
}

absl::Status CheckReplaceable(const std::string& name, const fs::path& target, const fs::path& source) {
  const auto refuse = [&](std::string_view reason) {
    return absl::FailedPreconditionError(
        fmt::format("{}: {}, so it was left as it is; choose another output", name, reason));
  };
  if (!fs::is_directory(target)) return refuse("a SavedModel is a folder, and this is a file");
  if (access(target.c_str(), W_OK) != 0) return FileError(name, "write");
  if (fs::is_empty(target)) return absl::OkStatus();
  if (GraphFileIn(target).empty()) return refuse("this folder is not a SavedModel");
  if (Contains(target, source)) return refuse("this folder holds the input");
  for (const fs::path& entry : List(target)) {
    if (!IsStandard(entry) && !fs::exists(fs::symlink_status(source / entry.filename()))) {
      return refuse(fmt::format("besides a SavedModel, this folder holds {}", Quote(entry.filename().native())));
    }
  }
  return absl::OkStatus();
}

// Follows links, since a relative one would lead nowhere from the copy. `outer` lists the folders that must not be
// entered: those being written, and those around `from`.
void CopyTree(const fs::path& from, const fs::path& to, std::vector<fs::path>& outer) {
  if (fs::is_regular_file(from)) {
    fs::copy_file(from, to);
  } else if (fs::is_directory(from) && std::ranges::find(outer, fs::canonical(from)) == outer.end()) {
    fs::create_directory(to);
    outer.push_back(fs::canonical(from));
    for (const fs::path& entry : List(from)) CopyTree(entry, to / entry.filename(), outer);
    outer.pop_back();
  } else if (fs::is_symlink(from)) {
    fs::copy_symlink(from, to);
  }
}

absl::Status Install(const std::string& name, const fs::path& staged, const fs::path& target) {
  if (!fs::exists(target) || fs::is_empty(target)) {
    fs::rename(staged, target);
  } else if (syscall(SYS_renameat2, AT_FDCWD, staged.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) != 0) {
    if (errno != EINVAL && errno != ENOSYS) return FileError(name, "write");
    // This file system cannot swap. A kill between these steps leaves the old model whole, under another name.
    const fs::path old = target.native() + TemporaryName();
    fs::rename(target, old);
    std::error_code error;
    fs::rename(staged, target, error);
    fs::rename(old, error ? target : staged);
    if (error) return FileError(name, "write", error);
  }
  return absl::OkStatus();
}

absl::Status WriteFolder(const std::string& name, const SavedModelCopy& copy) {
  const fs::path source = fs::canonical(fs::absolute(copy.source).parent_path());
  if (IsStream(name)) {
    return absl::InvalidArgumentError(
        fmt::format("{}: a SavedModel is a folder, and this is a stream; for its graph alone, give Graft {}", name,
                    Quote(copy.source)));
  }
  std::error_code error;
  const fs::path target = Destination(name, error);
  if (error) return FileError(name, "write", error);
  const std::string_view graph_file = kGraphFiles[static_cast<size_t>(copy.encoding)];

  if (target == source) {
    // The other files are already in place.
    const fs::path file = fs::path(name) / graph_file;
    if (absl::Status written = WriteFile(file, copy.contents, Durability::kOnDisk); !written.ok()) return written;
    if (copy.changed) fs::remove(target / kFingerprint);
    if (IsAmong(copy.source, kGraphFiles) && fs::path(copy.source).filename() != graph_file) fs::remove(copy.source);
    return absl::OkStatus();
  }
  if (fs::exists(target)) {
    if (absl::Status replaceable = CheckReplaceable(name, target, source); !replaceable.ok()) return replaceable;
  }

  const fs::path staged = target.parent_path() / TemporaryName();
  fs::exists(target) ? fs::create_directory(staged, target) : fs::create_directory(staged);
  // After a swap, this removes the old model.
  const absl::Cleanup remove_staged = [&staged] {
    std::error_code ignored;
    fs::remove_all(staged, ignored);
  };
  std::vector<fs::path> outer = {source, staged, target};
  for (const fs::path& entry : List(source)) {
    const bool is_stale = IsAmong(entry, kGraphFiles) || (copy.changed && entry.filename() == kFingerprint);
    if (!is_stale && (!copy.only_standard_files || IsStandard(entry)))
      CopyTree(entry, staged / entry.filename(), outer);
  }
  if (const absl::Status written = WriteFile(staged / graph_file, copy.contents); !written.ok()) {
    const std::string_view message = written.message();
    return {written.code(), name + std::string(message.substr(message.rfind(": cannot ")))};
  }
  return Install(name, staged, target);
}

}  // namespace

absl::StatusOr<std::string> FindSavedModel(const std::string& folder) try {
  if (const fs::path file = GraphFileIn(folder); !file.empty()) return file.native();
  return absl::NotFoundError(
      fmt::format("{}: this folder has no model (no saved_model.pb or saved_model.pbtxt){}", folder, Advice(folder)));
} catch (const fs::filesystem_error& error) {
  return FileError(folder, "read", error.code());
}

bool IsSavedModelFileName(const std::string& path) { return IsAmong(path, kGraphFiles); }

absl::Status WriteSavedModel(const std::string& folder, const SavedModelCopy& copy) try {
  return WriteFolder(folder, copy);
} catch (const fs::filesystem_error& error) {
  const bool copying = !error.path2().empty() && fs::path(error.path1()).filename() == error.path2().filename();
  return FileError(folder, copying ? "copy " + Quote(error.path1().native()) : "write", error.code());
}

absl::Status RemoveFingerprintOf(const std::string& file) {
  const fs::path fingerprint = fs::path(file).replace_filename(kFingerprint);
  std::error_code error;
  if (IsSavedModelFileName(file)) fs::remove(fingerprint, error);
  return error ? FileError(fingerprint.native(), "remove", error) : absl::OkStatus();
}

}  // namespace graft
