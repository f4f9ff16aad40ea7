// How a top-level graph spells an input: "node", "node:1" or "^node".
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>

#include "runtime/graph/graph.h"

namespace graft {

// Nothing but digits. Returns kFirstSpelledPort, which no output has, for any other text and for too large a number.
inline int32_t ParsePort(std::string_view digits) {
  uint32_t port = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, port);
  if (error != std::errc() || stop != end) return kFirstSpelledPort;
  return static_cast<int32_t>(std::min<uint32_t>(port, kFirstSpelledPort));
}

struct TensorName {
  std::string_view node;
  int32_t port = 0;
};

inline TensorName ParseTensorName(std::string_view text) {
  if (text.starts_with('^')) return {text.substr(1), kControlPort};
  size_t digits = text.size();
  while (digits > 0 && text[digits - 1] >= '0' && text[digits - 1] <= '9') --digits;
  if (digits == text.size() || digits < 2 || text[digits - 1] != ':') return {text};
  return {text.substr(0, digits - 1), ParsePort(text.substr(digits))};
}

// TensorFlow makes names unique with a suffix, as in "save_1".
inline std::string_view WithoutNumber(std::string_view name) {
  return name.substr(0, name.find_last_not_of("_0123456789") + 1);
}

}  // namespace graft
