// Checks Graft's readers and writers against Protobuf's own, on any bytes.
#pragma once

#include <string>
#include <string_view>

namespace graft {

// Takes `bytes` as a binary GraphDef, as a text one, and as a file of any kind. Returns where Graft and Protobuf
// disagree, or nothing.
std::string FindDisagreement(std::string_view bytes);

}  // namespace graft
