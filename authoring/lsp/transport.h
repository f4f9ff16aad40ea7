// The base protocol: messages, each after a Content-Length header, on a pair of file descriptors.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace graft::lsp {

class Transport {
 public:
  Transport(int input, int output) : input_(input), output_(output) {}

  // Waits for the next message. The error is InvalidArgument for a bad header, after which reading can go on, and
  // OutOfRange at the end of the input.
  absl::StatusOr<std::string> Read();
  // Whether more input is there already.
  bool HasInput() const;
  // What cannot be written is dropped: the client has gone, so the input is about to end.
  void Write(std::string_view message) const;

 private:
  bool Fill();
  bool Skip(size_t size);

  int input_;
  int output_;
  std::string buffer_;
};

}  // namespace graft::lsp
