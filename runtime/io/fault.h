// What is wrong with a graph, and where.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft {

struct Fault {
  std::string message;
  std::string_view place;  // The serialized bytes at fault.
};

class Faults {
 public:
  static constexpr size_t kMaxListed = 5;

  // The bytes are not a message, so that reading cannot go on. Returns false.
  bool Malformed(std::string_view place, std::string message = "the data is corrupt here") {
    if (!std::exchange(malformed_, true)) list_.insert(list_.begin(), {std::move(message), place});
    return false;
  }
  // Protobuf takes a string that is not UTF-8 as malformed.
  bool CheckText(std::string_view text);
  // The message is not a valid graph.
  void Invalid(std::string_view place, std::string message) {
    if (list_.size() < kMaxListed) list_.push_back({std::move(message), place});
  }

  bool malformed() const { return malformed_; }
  // The worst comes first.
  const std::vector<Fault>& list() const { return list_; }

 private:
  std::vector<Fault> list_;
  bool malformed_ = false;
};

// A name from a file, made fit for a message: quoted, escaped and not too long.
std::string Quote(std::string_view name);

// Like Quote, without the quotes.
std::string Printable(std::string_view text);

}  // namespace graft
