"""Seeded applications of single ops, valid and not, with what TensorFlow's kernels make of them."""

import dataclasses
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry

# Set these for a longer or a different search.
REPEATS = int(os.environ.get("GRAFT_CASE_REPEATS", "1"))
SEED = int(os.environ.get("GRAFT_CASE_SEED", "0"))

FLOATS = [tf.float32, tf.float64, tf.float16, tf.bfloat16]
INTEGERS = [tf.int32, tf.int64, tf.int8, tf.int16, tf.uint8, tf.uint16, tf.uint32, tf.uint64]
ALL_DTYPES = [*FLOATS, *INTEGERS, tf.bool, tf.string, tf.complex64, tf.complex128]

Operand = np.ndarray | list[np.ndarray]
Arguments = tuple[list[Operand], dict[str, Any]]


class Draw:
    """Random operands of one dtype. Now and then an axis, size or index is wrong."""

    def __init__(self, rng: np.random.Generator, dtype: tf.DType) -> None:
        self.rng, self.dtype = rng, dtype
        self.index_type = self.choice([np.int32, np.int32, np.int64])
        self.edgy = self.chance(0.4)

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def choice(self, options: Sequence[Any]) -> Any:
        return options[self.rng.integers(len(options))]

    def between(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def slip(self, number: int) -> int:
        return number + self.choice([-7, -1, 1, 7]) if self.chance(0.03) else number

    def shape(self, low: int = 0, high: int = 4) -> list[int]:
        return [0 if self.chance(0.02) else self.choice([1, 2, 2, 3, 4]) for _ in range(self.between(low, high))]

    def near(self, shape: Sequence[int]) -> list[int]:
        return [abs(self.slip(size)) for size in shape]

    def narrower(self, shape: Sequence[int]) -> list[int]:
        """A shape that broadcasts to this one."""
        return self.near([1 if self.chance(0.3) else size for size in shape[self.between(0, len(shape)) // 2 :]])

    def axis(self, rank: int) -> int:
        return self.slip(self.between(-rank, max(rank - 1, 0)))

    def ints(self, values: Any, dtype: Any = None) -> np.ndarray:
        exact = np.asarray(values, np.int64)
        return np.reshape([self.slip(int(one)) for one in exact.flat], exact.shape).astype(dtype or self.index_type)

    def array(self, shape: Sequence[int], dtype: tf.DType | None = None) -> np.ndarray:
        count = int(np.prod(shape))
        elements = self._elements(dtype or self.dtype, count)
        if count and self.chance(0.15):
            start = self.choice([0, count // 2])
            elements[start:] = elements[start]
        return elements.reshape(shape)

    def _elements(self, dtype: tf.DType, count: int) -> np.ndarray:
        kind = dtype.as_numpy_dtype
        if dtype == tf.string:
            return np.array([self.choice([b"", b"a", b"bc\0"]) for _ in range(count)], object)
        if dtype == tf.bool:
            return self.rng.random(count) < 0.5
        if dtype.is_integer:
            elements = self.rng.integers(1 if dtype.is_unsigned else -9, 12, count).astype(kind)
            edges = [0, 1, dtype.min, dtype.max, dtype.max - 1, dtype.max // 3, 1 if dtype.is_unsigned else -1]
        else:
            numbers = self.rng.normal(size=count) * self.choice([1, 1, 100])
            elements = (np.abs(numbers) if self.chance(0.4) else numbers).astype(kind)
            tiny = {tf.float16: 2.0**-14, tf.float64: 2.0**-1022}.get(dtype, 2.0**-126)
            most = 3e38 if dtype.is_complex else float(dtype.max)
            edges = [0, -0.0, 1, -1, 0.5, -0.5, 2.5, -0.3, np.inf, -np.inf, np.nan, most, -most, tiny, tiny / 4]
            edges += [3 * tiny, tiny**0.5, 255.5, 2.0**15]
        for index in self.rng.integers(count, size=2) if self.edgy and count else ():
            elements[index] = self.choice(edges)
        return elements


def unary(d: Draw) -> Arguments:
    # The longer ones reach TensorFlow's vectorized loops.
    return [d.array(d.choice([d.shape(), [67]]))], {}


def binary(d: Draw) -> Arguments:
    shape = d.choice([d.shape(), d.shape(), [67]])
    return [d.array(d.narrower(shape)), d.array(d.narrower(shape))], {}


def reduction(d: Draw) -> Arguments:
    shape = d.shape()
    axes = [axis - d.choice([0, len(shape)]) for axis in range(len(shape)) if d.chance(0.5)]
    scalar = len(axes) == 1 and d.chance(0.5)
    return [d.array(shape), d.ints(axes[0] if scalar else axes)], {"keep_dims": d.chance(0.5)}


def reshape(d: Draw) -> Arguments:
    shape = d.shape()
    cut = d.between(0, len(shape))
    target = [*d.rng.permutation(shape[:cut]), int(np.prod(shape[cut:]))]
    if d.chance(0.5):
        target[d.between(0, cut)] = -1
    return [d.array(shape), d.ints(target)], {}


def strided_slice(d: Draw) -> Arguments:
    shape = d.shape()
    length = d.between(0, len(shape) + 1)
    bounds = [d.ints([d.between(-4, 4) for _ in range(length)]) for _ in range(2)]
    strides = d.ints([d.choice([1, 1, 1, 2, -1, -2]) for _ in range(length)])
    odds = {"begin": 0.5, "end": 0.5, "ellipsis": 0.1, "new_axis": 0.15, "shrink_axis": 0.15}
    masks = {f"{name}_mask": sum(d.chance(p) << i for i in range(length + 1)) for name, p in odds.items()}
    return [d.array(shape), *bounds, strides], masks


def slice_(d: Draw) -> Arguments:
    shape = d.shape()
    begin = [d.between(0, max(size - 1, 0)) for size in shape]
    sizes = [d.choice([-1, d.between(0, size - start), 1]) for size, start in zip(shape, begin, strict=True)]
    return [d.array(shape), d.ints(begin), d.ints(sizes)], {}


def concat_shapes(d: Draw) -> tuple[list[list[int]], int]:
    shape = d.shape(1)
    axis = d.between(0, len(shape) - 1)
    parts = [d.near([*shape[:axis], d.between(0, 3), *shape[axis + 1 :]]) for _ in range(d.between(2, 3))]
    return parts, axis - d.choice([0, len(shape)])


def concat(d: Draw, axis_first: bool = False) -> Arguments:
    shapes, axis = concat_shapes(d)
    parts = [d.array(shape) for shape in shapes]
    return ([d.ints(axis, np.int32), parts] if axis_first else [parts, d.ints(axis)]), {}


def concat_offset(d: Draw) -> Arguments:
    shapes, axis = concat_shapes(d)
    return [d.ints(axis, np.int32), [np.array(shape, np.int32) for shape in shapes]], {}


def split_v(d: Draw) -> Arguments:
    shape = d.shape(1)
    axis = d.between(-len(shape), len(shape) - 1)
    first = d.between(0, shape[axis])
    sizes = [first, d.choice([-1, shape[axis] - first])]
    return [d.array(shape), d.ints(sizes), d.ints(axis, np.int32)], {"num_split": 2}


def gather(d: Draw, with_axis: bool = True) -> Arguments:
    shape = d.shape(1)
    axis = d.between(-len(shape), len(shape) - 1) if with_axis else 0
    batch_dims = int(with_axis and axis > 0 and d.chance(0.3))
    indices = d.ints(d.rng.integers(max(shape[axis], 1), size=shape[:batch_dims] + d.shape(0, 2)))
    if not with_axis:
        return [d.array(shape), indices], {}
    return [d.array(shape), indices, d.ints(axis)], {"batch_dims": batch_dims}


def stitch(d: Draw) -> Arguments:
    row, count = d.shape(0, 1), d.between(1, 4)
    indices = [d.ints(range(count), np.int32), d.ints(d.rng.integers(count, size=d.shape(0, 1)), np.int32)]
    return [indices, [d.array(d.near([*part.shape, *row])) for part in indices]], {}


def range_(d: Draw) -> Arguments:
    if d.dtype not in FLOATS + INTEGERS:
        return [d.array([])] * 3, {}
    numbers = [d.between(-5, 5), d.between(-9, 9), d.choice([1, 1, 2, -1, -3, 0, 0.3])]
    return [np.array(number).astype(d.dtype.as_numpy_dtype) for number in numbers], {}


def matmul(d: Draw, batch: Sequence[int] = (), flags: Sequence[str] = ("transpose_a", "transpose_b")) -> Arguments:
    rows, inner, columns = d.shape(3, 3)
    attrs = {flag: d.chance(0.5) for flag in flags}
    matrices = [[rows, inner], [inner, columns]]
    turned = [matrix[::-1] if attrs[flag] else matrix for matrix, flag in zip(matrices, flags, strict=True)]
    return [d.array(d.narrower(batch) + d.near(matrix)) for matrix in turned], attrs


def over_shape(make: Callable[[Draw, list[int]], Any], low: int = 0) -> Callable[[Draw], Arguments]:
    """`make` gives the operands, or those and the attrs."""

    def draw(d: Draw) -> Arguments:
        made = make(d, d.shape(low))
        return made if isinstance(made, tuple) else (made, {})

    return draw


EXACT_UNARY = "Abs Ceil Floor Identity Invert IsFinite IsInf IsNan LogicalNot Neg OnesLike Rank Relu Relu6 Rint Round "
EXACT_UNARY += "Shape Sign Size Snapshot Sqrt Square ZerosLike"
EXACT_BINARY = "Add AddV2 BitwiseAnd BitwiseOr BitwiseXor Div Equal FloorDiv FloorMod Greater GreaterEqual LeftShift "
EXACT_BINARY += "Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mod Mul NotEqual RealDiv RightShift "
EXACT_BINARY += "SquaredDifference Sub TruncateDiv TruncateMod"

# The ops that Graft evaluates, at least in some dtypes.
EXACT: dict[str, Callable[[Draw], Arguments]] = {
    **dict.fromkeys(EXACT_UNARY.split(), unary),
    **dict.fromkeys(EXACT_BINARY.split(), binary),
    **dict.fromkeys(["All", "Any", "Max", "Min", "Prod", "Sum"], reduction),
    **dict.fromkeys(
        ["BroadcastArgs", "BroadcastGradientArgs"],
        over_shape(lambda d, s: [d.ints(d.narrower(s)), d.ints(d.choice([s, d.narrower(s)]))]),
    ),
    "AddN": over_shape(lambda d, s: [[d.array(d.near(s)) for _ in range(d.between(1, 4))]]),
    "BiasAdd": over_shape(lambda d, s: [d.array(s), d.array(d.near(s[-1:]))], 1),
    "BroadcastTo": over_shape(lambda d, s: [d.array(d.narrower(s)), d.ints(s)]),
    "Cast": lambda d: (unary(d)[0], {"DstT": d.choice(ALL_DTYPES), "Truncate": d.chance(0.1)}),
    "Concat": lambda d: concat(d, axis_first=True),
    "ConcatOffset": concat_offset,
    "ConcatV2": concat,
    "DynamicStitch": stitch,
    "EnsureShape": over_shape(lambda d, s: ([d.array(s)], {"shape": [d.choice([None, n]) for n in d.near(s)]})),
    "ExpandDims": over_shape(lambda d, s: [d.array(s), d.ints(d.axis(len(s) + 1))]),
    "Fill": over_shape(lambda d, s: [d.ints(s), d.array([])]),
    "Gather": lambda d: gather(d, with_axis=False),
    "GatherV2": gather,
    "InvertPermutation": lambda d: ([d.ints(d.rng.permutation(d.between(0, 5)))], {}),
    "ListDiff": lambda d: ([d.array([5]), d.array([3])], {}),
    "Pack": over_shape(
        lambda d, s: ([[d.array(d.near(s)) for _ in range(d.between(1, 3))]], {"axis": d.axis(len(s) + 1)})
    ),
    "Pad": over_shape(lambda d, s: [d.array(s), d.ints(d.rng.integers(3, size=(len(s), 2)))]),
    "PadV2": over_shape(lambda d, s: [d.array(s), d.ints(d.rng.integers(3, size=(len(s), 2))), d.array([])]),
    "Range": range_,
    "Reshape": reshape,
    "ReverseV2": over_shape(lambda d, s: [d.array(s), d.ints([d.axis(len(s)) for _ in range(d.between(0, 2))])], 1),
    "Select": over_shape(lambda d, s: [d.array(d.near(s[: d.choice([0, 1, 2, 9])]), tf.bool), d.array(s), d.array(s)]),
    "SelectV2": over_shape(lambda d, s: [d.array(d.narrower(s), t) for t in (tf.bool, d.dtype, d.dtype)]),
    "ShapeN": lambda d: ([[d.array(d.shape()), d.array(d.shape())]], {"out_type": d.choice([tf.int32, tf.int64])}),
    "Slice": slice_,
    "Split": over_shape(lambda d, s: ([d.ints(d.axis(len(s)), np.int32), d.array(s)], {"num_split": d.between(1, 2)})),
    "SplitV": split_v,
    "Squeeze": over_shape(lambda d, s: ([d.array(s)], {"squeeze_dims": [d.axis(len(s))] * d.between(0, 2)})),
    "StridedSlice": strided_slice,
    "Tile": over_shape(lambda d, s: [d.array(s), d.ints([d.between(1, 2) for _ in s])]),
    "Transpose": over_shape(lambda d, s: [d.array(s), d.ints(d.rng.permutation(len(s)))]),
    "Unpack": over_shape(lambda d, s: ([d.array(s)], {"num": max(d.choice(s), 1), "axis": d.axis(len(s))}), 1),
}

APPROXIMATE_UNARY = "Cos Erf Exp Expm1 Inv Log Log1p Reciprocal Rsqrt Sigmoid Sin Tanh"
APPROXIMATE: dict[str, Callable[[Draw], Arguments]] = {
    **dict.fromkeys(APPROXIMATE_UNARY.split(), unary),
    **dict.fromkeys(["DivNoNan", "Pow"], binary),
    "MatMul": matmul,
    "Mean": reduction,
}


@dataclasses.dataclass
class Case:
    name: str
    op: str
    dtype: tf.DType
    operands: list[Operand]
    attrs: dict[str, Any]
    results: list[np.ndarray] | None = None  # None if TensorFlow fails.

    def run(self) -> None:
        definition = op_def_registry.get(self.op)
        inputs = {arg.name: tf.nest.map_structure(tf.constant, operand) for arg, operand in self._inputs()}
        attrs = {{"squeeze_dims": "axis"}.get(name, name): value for name, value in self.attrs.items()}
        function = getattr(tf.raw_ops, definition.name)
        # The Python names of some inputs differ from the OpDef's, but their order does not.
        names = function.__wrapped__.__code__.co_varnames
        try:
            results = function(**dict(zip(names, inputs.values(), strict=False)), **attrs)
        except (tf.errors.OpError, TypeError, ValueError):
            return
        self.results = [np.asarray(r.numpy(), r.dtype.as_numpy_dtype) for r in tf.nest.flatten(results)]

    def add_to(self, graph: tf.compat.v1.GraphDef, add_input: Callable[[str, np.ndarray], None]) -> int:
        """Adds the op, having `add_input` add a node of each given name. Returns the number of outputs."""
        definition = op_def_registry.get(self.op)
        attrs, inputs = dict(self.attrs), list[str]()
        for arg, operand in self._inputs():
            parts = operand if isinstance(operand, list) else [operand]
            attrs.update({arg.type_attr: tf.as_dtype(parts[0].dtype), arg.number_attr: len(parts)})
            for part in parts:
                inputs.append(f"{self.name}_in{len(inputs)}")
                add_input(inputs[-1], part)
        node = graph.node.add(name=self.name, op=self.op, input=inputs)
        for attr in definition.attr:
            if attr.name in attrs:
                node.attr[attr.name].CopyFrom(
                    op_def_library.value_to_attr_value(attrs[attr.name], attr.type, attr.name)
                )
        return sum(attrs[arg.number_attr] if arg.number_attr else 1 for arg in definition.output_arg)

    def _inputs(self) -> Iterator[tuple[Any, Operand]]:
        return zip(op_def_registry.get(self.op).input_arg, self.operands, strict=True)


def draw_cases(op: str, make: Callable[[Draw], Arguments], dtypes: Sequence[tf.DType]) -> list[Case]:
    """One for each of `dtypes`, times REPEATS."""
    rng = np.random.default_rng([SEED, zlib.crc32(op.encode())])
    made = []
    for index, dtype in enumerate([*dtypes] * REPEATS):
        with np.errstate(all="ignore"):
            made.append(Case(f"{op}_{index}", op, dtype, *make(Draw(rng, dtype))))
    return made


def cases(op: str, make: Callable[[Draw], Arguments], dtypes: Sequence[tf.DType]) -> list[Case]:
    """The same, with their results."""
    made = draw_cases(op, make, dtypes)
    for case in made:
        case.run()
    return made


def add_constant(graph: tf.compat.v1.GraphDef, name: str, array: np.ndarray) -> None:
    """Stored as briefly as TensorFlow allows: the last element repeats, and none means zeros."""
    elements = array.ravel()
    keys = list(elements) if array.dtype == object else [one.tobytes() for one in elements]
    stored = len(keys)
    while stored > 1 and keys[stored - 1] == keys[stored - 2]:
        stored -= 1
    if stored == len(keys):
        tensor = tf.make_tensor_proto(array)
    else:
        tensor = tf.make_tensor_proto(elements[:1], shape=array.shape)
        for index in range(1, stored):
            more = tf.make_tensor_proto(elements[index])
            tensor.MergeFrom(more)
    node = graph.node.add(name=name, op="Const")
    node.attr["dtype"].type = tensor.dtype
    node.attr["value"].tensor.CopyFrom(tensor)
