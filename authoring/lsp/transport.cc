#include "authoring/lsp/transport.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "compiler/limits.h"
#include "re2/re2.h"

namespace graft::lsp {
namespace {

constexpr size_t kMaxHeaderBytes = 8192;
// Room for the largest rule file, with escapes.
constexpr size_t kMaxMessageBytes = 4 * compiler::kMaxFileBytes;

absl::Status Ended() { return absl::OutOfRangeError("the input has ended"); }

}  // namespace

bool Transport::Fill() {
  std::array<char, 65536> block;  // NOLINT(*-member-init): read() fills what is used.
  const ssize_t size = TEMP_FAILURE_RETRY(read(input_, block.data(), block.size()));
  if (size > 0) buffer_.append(block.data(), size);
  return size > 0;
}

bool Transport::Skip(size_t size) {
  while (buffer_.size() < size) {
    size -= buffer_.size();
    buffer_.clear();
    if (!Fill()) return false;
  }
  buffer_.erase(0, size);
  return true;
}

absl::StatusOr<std::string> Transport::Read() {
  constexpr std::string_view kEndOfHeader = "\r\n\r\n";
  size_t end = 0;
  while ((end = buffer_.find(kEndOfHeader)) == std::string::npos) {
    if (buffer_.size() > kMaxHeaderBytes) buffer_.erase(0, buffer_.size() - kMaxHeaderBytes);
    if (!Fill()) return Ended();
  }
  // Whatever is before it is passed over, so one bad message does not spoil the next.
  static const LazyRE2 kLength = {R"((?i)content-length:[ \t]*(\d+)[ \t]*\r\n)", RE2::Latin1};
  end += kEndOfHeader.size();
  size_t size = 0;
  const bool has_length = RE2::PartialMatch(std::string_view(buffer_).substr(0, end), *kLength, &size);
  Skip(end);
  if (!has_length) return absl::InvalidArgumentError("the header has no valid Content-Length");
  if (size > kMaxMessageBytes) {
    if (!Skip(size)) return Ended();
    return absl::InvalidArgumentError(absl::StrCat("a message may be at most ", kMaxMessageBytes >> 20U, " MiB"));
  }
  while (buffer_.size() < size) {
    if (!Fill()) return Ended();
  }
  std::string message = buffer_.substr(0, size);
  Skip(size);
  return message;
}

bool Transport::HasInput() const {
  pollfd wanted{.fd = input_, .events = POLLIN};
  return buffer_.find("\r\n\r\n") != std::string::npos || (poll(&wanted, 1, 0) > 0 && (wanted.revents & POLLIN) != 0);
}

void Transport::Write(std::string_view message) const {
  const std::string framed = absl::StrCat("Content-Length: ", message.size(), "\r\n\r\n", message);
  for (std::string_view rest = framed; !rest.empty();) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(output_, rest.data(), rest.size()));
    if (written < 0) return;
    rest.remove_prefix(written);
  }
}

}  // namespace graft::lsp
