// Reads literals, and fits them to the attrs that they are for.
#pragma once

#include <optional>
#include <string_view>

#include "compiler/check/context.h"

namespace graft::compiler {

// The value of a dtype name, true, false, inf or nan.
std::optional<Value> ReservedWord(std::string_view word);

// The dtype that TensorFlow's users know by this word, such as float32 or DT_FLOAT. Empty if there is none.
std::string_view DTypeMeantBy(std::string_view word);

// Nothing, unless the expression is a number, a string, a reserved word, '?', or a list of literals.
std::optional<checked::Expr> CheckLiteral(Context& context, const syntax::Expr& syntax);

// Reports a '?' in a literal that is not for a shape attr.
void RejectUnknowns(Context& context, checked::Expr& literal);

// Converts a literal to an attr's type: ints to floats, lists to shapes.
void ConvertLiteral(Context& context, checked::Expr& literal, Type type);

// Reports a literal that none of the ops allows for the attr.
void CheckAllowed(Context& context, const checked::Expr& literal, const Ops& ops, std::string_view attr);

}  // namespace graft::compiler
