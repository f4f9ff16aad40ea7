// Spells what an OpDef says, in the manner of the rule language.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/builtins.h"
#include "schema/op_table.h"

namespace graft::lsp {

struct OpMember {
  std::string_view name;
  std::string type;  // With what it allows, and its default.

  std::string ToString() const { return std::string(name) + ": " + type; }
};

std::vector<OpMember> InputsOf(const OpSchema& op);
std::vector<OpMember> OutputsOf(const OpSchema& op);
// Those that the inputs determine, or the others.
std::vector<OpMember> AttrsOf(const OpSchema& op, bool inferred);
// What a rule writes between the brackets: the inputs, then the attrs that are not inferred.
std::vector<OpMember> ParametersOf(const OpSchema& op);

// "Neg(x: T) -> (y: T)"
std::string SignatureLine(const OpSchema& op);
// The same, over several lines if it is long, and with the inferred attrs and any deprecation.
std::string DescribeOp(const OpTable& table, const OpSchema& op);

// The built-in functions that a rule calls by name, `splat` and `same` among them.
const std::vector<Builtin>& CallableBuiltins();

}  // namespace graft::lsp
