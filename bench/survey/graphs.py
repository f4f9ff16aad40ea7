"""The survey's graphs, which inputs.py lists. Each function adds about `size` nodes, or as much of something else.

Usage: python -m bench.survey.graphs FOLDER/NAME-SIZE.SUFFIX...
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import meta_graph_pb2

from bench.survey import blocks
from bench.survey.builder import Builder

FLOAT, INT32, INT64 = tf.float32, tf.int32, tf.int64
UNARY = ("Tanh", "Exp", "Sin", "Sigmoid", "Cos")
SCALARS = {"output_types": (FLOAT,), "output_shapes": ((),)}


def _repeat(x: str, times: int, link: Callable[[str, int], str]) -> str:
    for index in range(times):
        x = link(x, index)
    return x


def _variants(b: Builder, count: int) -> list[str]:
    """Nodes that CSE cannot merge."""
    x = b.input(8)
    return [x := b.add(UNARY[index % 5], x) for index in range(count)]


# Models.


def transformer(b: Builder, size: int) -> None:
    b.tile(blocks.transformer_layer(), size)


text = transformer


def unrolled_rnn(b: Builder, size: int) -> None:
    b.tile(blocks.lstm_step(), size)


def convolutions(b: Builder, size: int) -> None:
    b.tile(blocks.residual_unit(), size)


def v1_loops(b: Builder, size: int) -> None:
    b.tile(blocks.v1_control_flow(), size)


def functions(b: Builder, size: int) -> None:
    b.tile(blocks.v2_control_flow(), size)


def pipelines(b: Builder, size: int) -> None:
    b.tile(blocks.input_pipeline(), size)


def shuffled_nodes(b: Builder, size: int) -> None:
    ordered = Builder()
    transformer(ordered, size)
    b.nodes.extend(ordered.nodes[index] for index in np.random.default_rng(0).permutation(len(ordered.nodes)).tolist())


def checkpoint(b: Builder, size: int) -> None:
    """Ref variables, with one op that saves them all and one that restores them."""
    variables = [b.add("VariableV2", shape=(4,)) for _ in range(size // 4)]
    lists = b.const("model", tf.string), b.const(variables, tf.string), b.const([""] * len(variables), tf.string)
    b.add("SaveV2", *lists, *variables, dtypes=(FLOAT,) * len(variables))
    restored = b.add("RestoreV2", *lists, dtypes=(FLOAT,) * len(variables))
    assigns = [b.add("Assign", name, f"{restored}:{i}", _class=(f"loc:@{name}",)) for i, name in enumerate(variables)]
    b.add("NoOp", after=assigns)
    _repeat(b.input(4), len(variables), lambda x, i: b.add("Mul", x, b.add("Identity", variables[i])))


# Long chains, most of them of something that a rule rewrites.


def chain(b: Builder, size: int) -> None:
    _variants(b, size)


def identities(b: Builder, size: int) -> None:
    b.add("Tanh", _repeat(b.input(8), size, lambda x, _: b.add("Identity", x)))


def foldable_chain(b: Builder, size: int) -> None:
    _repeat(b.const([0, 1], INT32), size // 2, lambda x, i: b.add("AddV2", x, b.const(i % 1000, INT32), T=INT32))


def reshapes(b: Builder, size: int) -> None:
    def link(x: str, index: int) -> str:
        x = b.add("Transpose", b.add("Transpose", x, b.const([1, 2, 0], INT32)), b.const([1, 0, 2], INT32))
        return b.add("Reshape", b.add("Reshape", x, b.const([-1], INT32)), b.const([2, 3, 4], INT32))

    _repeat(b.input(2, 3, 4), size // 8, link)


def scaled_matmul(b: Builder, size: int) -> None:
    def link(x: str, index: int) -> str:
        return b.add("AddV2", b.add("Mul", x, b.const([(0.5, 2)[index % 2]] * 32)), b.const([index % 7] * 32))

    _repeat(b.add("MatMul", b.input(None, 32), b.const(np.eye(32))), size // 4, link)


def concats(b: Builder, size: int) -> None:
    parts = _variants(b, size // 3)
    _repeat(parts[0], size // 3, lambda x, i: b.add("ConcatV2", x, parts[i], b.const(0, INT32), N=2))


def dependent_shapes(b: Builder, size: int) -> None:
    """Each fold makes the next shape known."""

    def link(x: str, index: int) -> str:
        sizes = b.add("Cast", b.add("Shape", x), SrcT=INT32, DstT=FLOAT)
        return b.add("Reshape", b.add("Tanh", x), b.add("Cast", sizes, SrcT=FLOAT, DstT=INT32))

    _repeat(b.input(2, 3), size // 5, link)


def twin_chains(b: Builder, size: int) -> None:
    """Each merge lets a rule fire, which makes the next pair equal."""
    x = b.input(8)
    pair = (x, x)
    for _ in range(size // 4):
        left, right = (b.add("Tanh", operand) for operand in pair)
        pair = b.add("Maximum", left, right), b.add("Minimum", left, right)
    b.add("Sub", *pair)


def constant_switches(b: Builder, size: int) -> None:
    """Each branch computes the next one's condition."""

    def link(condition: str, index: int) -> str:
        switch = b.add("Switch", condition, condition, T=tf.bool)
        return b.add("Merge", b.add("LogicalNot", switch), b.add("LogicalNot", f"{switch}:1"), N=2, T=tf.bool)

    _repeat(b.const(True, tf.bool), size // 4, link)


def _batch(b: Builder, dataset: str, types: Sequence[tf.DType], shapes: Sequence[tuple[None]]) -> None:
    operands = dataset, b.const(4, INT64), b.const(False, tf.bool)
    b.add(
        "_Retval", b.add("BatchDatasetV2", *operands, output_types=types, output_shapes=shapes), T=tf.variant, index=0
    )


def long_pipeline(b: Builder, size: int) -> None:
    def link(dataset: str, index: int) -> str:
        f = b.function(FLOAT)
        mapper = f.returns(f.add(UNARY[index % 5], *f.arguments))
        dataset = b.add("MapDataset", dataset, f=mapper, Targuments=(), preserve_cardinality=True, **SCALARS)
        if index % 50 == 49:
            dataset = b.add("TakeDataset", dataset, b.const(-1, INT64), **SCALARS)
        return dataset

    source = b.add("TensorSliceDataset", b.const([1, 2, 3]), Toutput_types=(FLOAT,), output_shapes=((),))
    _batch(b, _repeat(source, size // 2, link), (FLOAT,), ((None,),))


def wide_elements(b: Builder, size: int) -> None:
    count = size // 4
    types, scalars, vectors = (FLOAT,) * count, ((),) * count, ((None,),) * count
    dataset = b.add("TensorSliceDataset", *[b.const([1, 2, 3])] * count, Toutput_types=types, output_shapes=scalars)
    for op in UNARY[:4]:
        f = b.function(*types)
        mapper = f.returns(*(f.add(op, argument) for argument in f.arguments))
        result = {"output_types": types, "output_shapes": scalars}
        dataset = b.add("MapDataset", dataset, after=(), f=mapper, Targuments=(), preserve_cardinality=True, **result)
    _batch(b, dataset, types, vectors)


# Nodes with many edges.


def many_inputs(b: Builder, size: int) -> None:
    parts = [b.add("Relu", b.add("Identity", x)) for x in _variants(b, size // 3)]
    b.add("ConcatV2", *parts, b.const(0, INT32), N=len(parts))


def many_constant_inputs(b: Builder, size: int) -> None:
    parts = [b.add("Neg", b.const(index % 1000)) for index in range(size // 2)]
    b.add("Pack", *parts, N=len(parts))


def many_consumers(b: Builder, size: int) -> None:
    hub = _repeat(b.input(8), size // 3, lambda x, _: b.add("Neg", x))
    _repeat(hub, size // 3, lambda x, _: b.add("Mul", x, b.add("Identity", hub)))


def many_outputs(b: Builder, size: int) -> None:
    count = size // 2
    rows = b.add("Unpack", b.input(count, 8), num=count)
    b.add("Pack", *(b.add("Identity", f"{rows}:{index}") for index in range(count)), N=count)


def sliced_pack(b: Builder, size: int) -> None:
    count = size // 5
    packed, one = b.add("Pack", *_variants(b, count), N=count), b.const([1], INT32)
    bounds = [b.const([index], INT32) for index in range(count + 1)]
    for index in range(count):
        row = b.add("StridedSlice", packed, *bounds[index : index + 2], one, Index=INT32, shrink_axis_mask=1)
        b.add("Relu", b.add("Neg", row))


def control_inputs(b: Builder, size: int) -> None:
    x = b.input(8)
    b.add("NoOp", after=[b.add("NoOp", after=[b.add("CheckNumerics", x, message="")]) for _ in range(size // 2)])


def control_barrier(b: Builder, size: int) -> None:
    """Many nodes wait for one, which waits for many."""
    x = b.input(8)
    barrier = b.add("NoOp", after=[b.add("CheckNumerics", x, message="") for _ in range(size // 4)])
    _repeat(x, size // 4, lambda y, _: b.add("Mul", y, b.add("Identity", b.const(2, after=[barrier]), after=[barrier])))


def control_chain(b: Builder, size: int) -> None:
    """Each link waits for an effect of its own, and a rule removes the link."""
    x = b.input(8)
    _repeat(x, size // 2, lambda y, _: b.add("Neg", y, after=[b.add("CheckNumerics", x, message="")]))


def guarded_constant(b: Builder, size: int) -> None:
    """One constant waits for many effects, and many folds and rules read it."""
    x = b.input(8)
    one = b.const(1, after=[b.add("CheckNumerics", x, message="") for _ in range(size // 4)])
    _repeat(x, size // 4, lambda y, _: b.add("AddV2", b.add("Mul", y, one), b.add("Neg", one)))


def many_fetches(b: Builder, size: int) -> None:
    """The names say which nodes may be fed and fetched."""
    for index in range(size // 5):
        source = b.add("Tanh", b.input(8))
        b.prefix = "feed" if index % 2 else "n"
        source = b.add("Exp", source)
        b.prefix = "fetch" if index % 2 else "n"
        b.add("Identity", b.add("Neg", source))
        b.prefix = "n"


# Functions.


def nested_calls(b: Builder, size: int) -> None:
    callee = None
    for _ in range(size // 5):
        f = b.function(FLOAT)
        x = f.add("Mul", f.arguments[0], f.const(1))
        callee = f.returns(f.add("Identity", f.add("Tanh", x if callee is None else f.call(callee, x))))
    b.add("Reshape", b.call(str(callee), b.input(8)), b.const([8], INT32))


def many_calls(b: Builder, size: int) -> None:
    f = b.function(FLOAT)
    callee = f.returns(_repeat(f.arguments[0], size // 4, lambda x, i: f.add(UNARY[i % 5], x)))
    _repeat(b.input(8), size // 4, lambda x, _: b.add("Reshape", b.call(callee, x), b.const([8], INT32)))


def many_arguments(b: Builder, size: int) -> None:
    count = size // 3
    f = b.function(*[FLOAT] * count)
    callee = f.returns(*(f.add("Identity", f.add("Identity", argument)) for argument in f.arguments))
    b.call(callee, *_variants(b, count), results=count)


def constant_branches(b: Builder, size: int) -> None:
    """Each function holds a Switch and an If on a constant."""
    f = b.function(FLOAT)
    branch = f.returns(f.add("Tanh", *f.arguments))

    def link(x: str, index: int) -> str:
        f = b.function(FLOAT)
        truth, types = f.const(True, tf.bool), {"Tcond": tf.bool, "Tin": (FLOAT,), "Tout": (FLOAT,)}
        chosen = f.add("StatelessIf", truth, *f.arguments, then_branch=branch, else_branch=branch, **types)
        switch = f.add("Switch", chosen, truth)
        return b.call(f.returns(f.add("Merge", switch, switch.replace("false", "true"), N=2)), x)

    _repeat(b.input(8), size // 5, link)


# Many bytes.


def long_names(b: Builder, size: int) -> None:
    b.prefix = "scope/" * 500
    _repeat(b.input(8), size // 50, lambda x, _: b.add("Square", b.add("Sub", b.add("Identity", x), b.const(2))))


def distinct_attrs(b: Builder, size: int) -> None:
    def link(x: str, index: int) -> str:
        return b.add("LeakyRelu", b.add("Maximum", x, b.const([index, 1])), alpha=index / size)

    _repeat(b.input(2), size // 3, link)


def similar_weights(b: Builder, size: int) -> None:
    """Weights that differ only in the middle."""

    def link(x: str, index: int) -> str:
        weights = np.arange(2048, dtype="f4")
        weights[1024] = index
        return b.add("Maximum", x, b.const(weights))

    _repeat(b.input(2048), size // 100, link)


def large_splat(b: Builder, size: int) -> None:
    """`size` is in hundreds of bytes."""
    ones = b.const(np.ones(25 * size))
    _repeat(b.input(None), 100, lambda x, _: b.add("Tanh", b.add("Mul", x, ones)))


def large_folds(b: Builder, size: int) -> None:
    """`size` is in hundreds of bytes."""
    weights = np.random.default_rng(0).uniform(1, 2, (size // 4, 100))
    scaled = b.add("Mul", b.add("Transpose", b.const(weights), b.const([1, 0], INT32)), b.const(3))
    b.add("MatMul", b.input(None, 100), b.add("Sqrt", scaled))


def vocabulary(b: Builder, size: int) -> None:
    """Strings, and numbers in a list rather than as raw bytes."""
    words = b.const([f"word {index}" for index in range(5 * size)], tf.string)
    numbers = tf.make_tensor_proto(0, INT64, [5 * size])
    numbers.int64_val[:] = range(5 * size)
    ids = b.add("Const", dtype=INT64, value=numbers.SerializeToString())
    table = b.add("HashTableV2", key_dtype=tf.string, value_dtype=INT64)
    b.add("LookupTableImportV2", table, b.add("Identity", words, T=tf.string), ids, Tin=tf.string, Tout=INT64)


def _serialize(b: Builder, suffix: str) -> bytes:
    if suffix == ".pbtxt":
        return text_format.MessageToBytes(b.graph)
    if suffix != ".meta":
        return b.graph.SerializeToString(deterministic=True)
    meta = meta_graph_pb2.MetaGraphDef(graph_def=b.graph, meta_info_def={"tags": ["train"]})
    meta.collection_def["saved"].node_list.value.extend(node.name for node in b.nodes if node.op == "VariableV2")
    return meta.SerializeToString(deterministic=True)


def write(path: Path) -> None:
    """Beside it, STEM.fetch lists the nodes that nothing consumes, and STEM.feed, if any, those to feed."""
    name, size = path.stem.split("-")
    b = Builder()
    globals()[name](b, int(size))
    consumed = {source.removeprefix("^").partition(":")[0] for node in b.nodes for source in node.input}
    path.with_suffix(".fetch").write_text(",".join(node.name for node in b.nodes if node.name not in consumed))
    if name == "many_fetches":
        path.with_suffix(".feed").write_text(",".join(node.name for node in b.nodes if node.name.startswith("feed")))
    partial = path.with_suffix(".partial")
    partial.write_bytes(_serialize(b, path.suffix))
    partial.rename(path)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        print(f"Making {path.name} (first use only)", file=sys.stderr)
        write(path)
