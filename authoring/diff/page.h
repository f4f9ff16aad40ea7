// A diff as one HTML page that needs no other file. The sources of the page are in page/.
#pragma once

#include <string>

#include "authoring/diff/diff.h"

namespace graft::diff {

std::string ToPage(const Diff& diff);

}  // namespace graft::diff
