// The functions and operators of the rule language, each as GRAFT_BUILTIN(C++ name, name, signature, description).
// runtime/engine implements them. A signature is written as in `extern fn`; besides, T stands for any one type,
// `number` for int or float, and `any` for a type that is known only while matching.

// Operators. && and || are not here, since they do not evaluate both sides.
GRAFT_BUILTIN(Not, "!", "(bool) -> bool", "")
GRAFT_BUILTIN(Negate, "unary -", "(number) -> number", "")
GRAFT_BUILTIN(Plus, "+", "(T, T) -> T", "Adds numbers, or joins strings or lists.")
GRAFT_BUILTIN(Minus, "-", "(number, number) -> number", "")
GRAFT_BUILTIN(Times, "*", "(number, number) -> number", "")
GRAFT_BUILTIN(Divide, "/", "(number, number) -> number", "Rounds down if both are ints.")
GRAFT_BUILTIN(Modulo, "%", "(int, int) -> int", "Has the sign of the divisor.")
GRAFT_BUILTIN(Equal, "==", "(T, T) -> bool", "")
GRAFT_BUILTIN(NotEqual, "!=", "(T, T) -> bool", "")
GRAFT_BUILTIN(Less, "<", "(number, number) -> bool", "")
GRAFT_BUILTIN(LessEqual, "<=", "(number, number) -> bool", "")
GRAFT_BUILTIN(Greater, ">", "(number, number) -> bool", "")
GRAFT_BUILTIN(GreaterEqual, ">=", "(number, number) -> bool", "")
GRAFT_BUILTIN(In, "in", "(T, list(T)) -> bool", "")
GRAFT_BUILTIN(Index, "[]", "(list(T), int) -> T", "A negative index counts from the end.")

// What patterns are lowered to. Rules cannot call these by name.
GRAFT_BUILTIN(Same, "$same", "(T, T) -> bool", "The same tensor, or an attr equal bit for bit.")
GRAFT_BUILTIN(SameNode, "$same_node", "(tensor, tensor) -> bool", "")
GRAFT_BUILTIN(IsLiteral, "$is_literal", "(tensor, any) -> bool", "")
GRAFT_BUILTIN(IsSplat, "$is_splat", "(tensor, any) -> bool", "")
GRAFT_BUILTIN(Orders, "$orders", "(tensor) -> int", "2 if the node's two inputs differ and may be swapped, else 1.")

// Numbers and lists.
GRAFT_BUILTIN(Known, "known", "(T) -> bool", "Whether the value is wholly known. It is never unknown itself.")
GRAFT_BUILTIN(Len, "len", "(list(T)) -> int", "The number of items.")
GRAFT_BUILTIN(Slice, "slice", "(list(T), int, int) -> list(T)", "The items from one index up to another, as in Python.")
GRAFT_BUILTIN(Range, "range", "(int) -> list(int)", "The ints from 0 up to the argument.")
GRAFT_BUILTIN(All, "all", "(list(bool)) -> bool", "Whether every item is true.")
GRAFT_BUILTIN(Any, "any", "(list(bool)) -> bool", "Whether some item is true.")
GRAFT_BUILTIN(Sum, "sum", "(list(number)) -> number", "The sum of the items.")
GRAFT_BUILTIN(Product, "product", "(list(number)) -> number", "The product of the items.")
GRAFT_BUILTIN(Min, "min", "(number, number) -> number", "The lesser number.")
GRAFT_BUILTIN(Max, "max", "(number, number) -> number", "The greater number.")
GRAFT_BUILTIN(Abs, "abs", "(number) -> number", "The absolute value.")
GRAFT_BUILTIN(Matches, "matches", "(string, string) -> bool", "Whether the RE2 expression, second, matches part of the first.")
GRAFT_BUILTIN(IsFloat, "is_float", "(dtype) -> bool", "Whether it is half, bfloat16, float or double.")
GRAFT_BUILTIN(IsInt, "is_int", "(dtype) -> bool", "Whether it is a signed or unsigned integer type.")

// Tensors and their nodes.
GRAFT_BUILTIN(DTypeOf, "dtype", "(tensor) -> dtype", "The element type.")
GRAFT_BUILTIN(Rank, "rank", "(tensor) -> int", "The number of dimensions.")
GRAFT_BUILTIN(ShapeOf, "shape", "(tensor) -> shape", "The dimensions, some of which may be unknown.")
GRAFT_BUILTIN(BroadcastsInto, "broadcasts_into", "(tensor, tensor) -> bool", "Whether broadcasting the first against the second gives the second's shape.")
GRAFT_BUILTIN(IsConst, "is_const", "(tensor) -> bool", "Whether it is a constant, or an Identity of one, and not fed.")
GRAFT_BUILTIN(ValueOf, "value", "(tensor) -> any", "A constant as a scalar or nested lists, up to 65,536 elements.")
GRAFT_BUILTIN(Fold, "fold", "(tensor) -> tensor", "Computes new ops over constants while rewriting.")
GRAFT_BUILTIN(Name, "name", "(tensor) -> string", "The node's name.")
GRAFT_BUILTIN(OpName, "op", "(tensor) -> string", "The node's op.")
GRAFT_BUILTIN(Device, "device", "(tensor) -> string", "The node's device, or \"\".")
GRAFT_BUILTIN(HasAttr, "has_attr", "(tensor, string) -> bool", "Whether the node has the attr, or a default for it.")
GRAFT_BUILTIN(Uses, "uses", "(tensor) -> int", "The data edges that leave the node, plus one if it is kept by name.")
GRAFT_BUILTIN(Reaches, "reaches", "(tensor, list(string)) -> bool", "Whether data flows from the node to one of these ops, through function calls and results too.")
GRAFT_BUILTIN(IsStateless, "is_stateless", "(func) -> bool", "Whether the function, and all that it calls, has no effects.")
