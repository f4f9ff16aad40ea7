// Finds an op's inputs, attrs and outputs by name, across alternatives.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/checked.h"

namespace graft::compiler {

struct Member {
  Type type;
  int index;        // kNone if the ops differ in its position.
  bool everywhere;  // All the ops have it.
};

// Each finds nothing if none of the ops has the name.
std::optional<Member> FindInput(const Ops& ops, std::string_view name);
std::optional<Member> FindOutput(const Ops& ops, std::string_view name);
// Any name may be an attr if it starts with an underscore, or if the op is not known.
std::optional<Member> FindAttr(const Ops& ops, std::string_view name);

struct MemberKinds {
  bool inputs = false;
  bool attrs = false;
  bool outputs = false;
};

struct UnknownMember {
  std::string message;
  std::vector<std::string> notes;
};

// "Conv2D has no input or attr 'stride'; did you mean 'strides'?", and what it does have.
UnknownMember DescribeUnknownMember(const Ops& ops, std::string_view name, MemberKinds kinds);
// "Neg has only 1 input", and how else the argument may have been meant.
UnknownMember DescribeExtraInput(const OpSchema& op);

}  // namespace graft::compiler
