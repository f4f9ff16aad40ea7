// The version of the command, the libraries and the packages.
#pragma once

#include <string_view>

namespace graft {

inline constexpr std::string_view kVersion = "0.1.0";

}  // namespace graft
