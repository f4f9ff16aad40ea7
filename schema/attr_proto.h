// Reads a parsed AttrValue, for the few files that hold Protobuf messages anyway.
#pragma once

#include "schema/arena.h"
#include "schema/graph.pb.h"
#include "schema/value.h"

namespace graft {

// Unknown if a Value cannot hold the message whole.
Value FromProto(const tf::AttrValue& proto, Arena& arena);

}  // namespace graft
