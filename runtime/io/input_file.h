// A file's bytes, mapped into memory so that what is never looked at is never read.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace graft {

class InputFile {
 public:
  // What cannot be mapped, such as a pipe, is read to its end.
  static absl::StatusOr<std::unique_ptr<InputFile>> Open(const std::string& path);

  InputFile() = default;
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  std::string_view bytes() const { return mapping_.empty() ? buffer_ : mapping_; }

 private:
  std::string_view mapping_;
  std::string buffer_;
};

}  // namespace graft
