"""Lets TensorFlow, with its own optimizations off, judge whether a graph still means the same after Graft."""

import dataclasses
import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tests.binary import graft

GraphDef = tf.compat.v1.GraphDef


def all_nodes(graph: GraphDef) -> list[Any]:
    """The NodeDefs of the top level, then those of every function."""
    return [*graph.node, *(node for function in graph.library.function for node in function.node_def)]


def count_ops(graph: GraphDef, op: str) -> int:
    return sum(node.op == op for node in all_nodes(graph))


def node_name(tensor: str) -> str:
    return tensor.lstrip("^").partition(":")[0]


@dataclasses.dataclass
class Optimized:
    graph: GraphDef
    serialized: bytes  # Exactly as Graft wrote it.
    report: dict[str, Any]
    summary: str

    def count(self, op: str) -> int:
        return count_ops(self.graph, op)

    def fired(self, rule: str) -> int:
        return int(self.report["rules"].get(rule, 0))

    def node(self, name: str) -> Any:
        (found,) = (node for node in self.graph.node if node.name == name)
        return found


def optimize(
    graph: GraphDef | bytes,
    *flags: object,
    passes: str | None = None,
    fetch: Iterable[str] = (),
    feed: Iterable[str] = (),
    rules: str | None = None,
) -> Optimized:
    """Runs `graft optimize`. `rules` is the text of a rule file, whose pass is called `custom`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source, output, report = folder / "in.pb", folder / "out.pb", folder / "report.json"
        source.write_bytes(graph if isinstance(graph, bytes) else graph.SerializeToString(deterministic=True))
        arguments = [*flags, *(f"--fetch={tensor}" for tensor in fetch), *(f"--feed={tensor}" for tensor in feed)]
        if passes is not None:
            arguments += ["--passes", passes]
        if rules is not None:
            (folder / "custom.rules").write_text(rules)
            arguments += ["--rules", folder / "custom.rules"]
        summary = graft("optimize", source, "-o", output, "--report", report, *arguments).stderr
        serialized = output.read_bytes()
        return Optimized(GraphDef.FromString(serialized), serialized, json.loads(report.read_text()), summary)


def session(graph: GraphDef) -> tf.compat.v1.Session:
    """A session that runs the graph as it is written."""
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(graph, name="")
    return tf.compat.v1.Session(graph=imported, config=config)


def run(
    graph: GraphDef, fetch: Sequence[str], feed: Mapping[str, Any] | None = None, setup: Sequence[str] = ()
) -> list[Any]:
    """Runs each `setup` node, then all of `fetch` at once. "a" means "a:0"; "^a" runs a node and gives None."""

    def tensor(name: str) -> str:
        return name if ":" in name else f"{name}:0"

    with session(graph) as running:
        for name in setup:
            running.run(node_name(name))
        targets = [name[1:] if name.startswith("^") else tensor(name) for name in fetch]
        return list(running.run(targets, {tensor(name): value for name, value in (feed or {}).items()}))


def _without_optimizations(dataset: tf.data.Dataset) -> tf.data.Dataset:
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    options.autotune.enabled = False
    return dataset.with_options(options)


def dataset_graph(dataset: tf.data.Dataset) -> GraphDef:
    """The pipeline as TensorFlow serializes it."""
    return GraphDef.FromString(dataset._as_serialized_graph().numpy())


# Stages whose last input is a handle to their state, and the op that asks for new state instead.
_NEW_STATE = {
    "CacheDatasetV2": "DummyMemoryCache",
    "RandomDatasetV2": "DummySeedGenerator",
    "ShuffleAndRepeatDatasetV2": "DummySeedGenerator",
    "ShuffleDatasetV3": "DummySeedGenerator",
}


def _with_new_state(graph: GraphDef) -> GraphDef:
    """A serialized pipeline points at its original's caches and seed generators, so one run would affect the next."""
    copy = GraphDef.FromString(graph.SerializeToString())
    nodes = {node.name: node for node in copy.node}
    for stage in copy.node:
        if stage.op in _NEW_STATE and (handle := nodes[node_name(stage.input[-1])]).op == "Const":
            handle.op = _NEW_STATE[stage.op]
            handle.ClearField("attr")
    return copy


def load_dataset(graph: GraphDef, element_spec: Any) -> tf.data.Dataset:
    variant = tf.raw_ops.DatasetFromGraph(graph_def=_with_new_state(graph).SerializeToString())
    return _without_optimizations(tf.data.experimental.from_variant(variant, element_spec))


def elements(graph: GraphDef, element_spec: Any, limit: int = 10_000) -> list[Any]:
    """Up to `limit` elements, each as a flat list of arrays. An error that reaches the consumer ends the list."""
    found: list[Any] = []
    try:
        for element in load_dataset(graph, element_spec):
            found.append([part.numpy() for part in tf.nest.flatten(element, expand_composites=True)])
            if len(found) == limit:
                break
    except tf.errors.OpError as error:
        found.append(error)
    return found


def _significant_bits(array: np.ndarray) -> bytes:
    """The array's bytes, with one NaN for all and each subnormal flushed to the zero of its sign."""
    if np.iscomplexobj(array):
        return _significant_bits(array.real) + _significant_bits(array.imag)
    is_bfloat = array.dtype == tf.bfloat16.as_numpy_dtype
    if not is_bfloat and not np.issubdtype(array.dtype, np.floating):
        return array.tobytes()
    wide = array.astype(np.float64)
    smallest = np.finfo(np.float32 if is_bfloat else array.dtype).smallest_normal
    flushed = np.where(np.abs(wide) < smallest, np.copysign(0.0, wide), wide)
    return np.where(np.isnan(wide), np.nan, flushed).tobytes()


def assert_same(expected: Any, actual: Any, tolerance: float = 0) -> None:
    """Compares results, or lists of them, by dtype, shape and bits. Any error equals any other.

    With a `tolerance`, floats may instead differ by that share of the largest expected value.
    """
    if isinstance(expected, list):
        assert isinstance(actual, list) and len(expected) == len(actual), f"expected {expected}, got {actual}"
        for one, other in zip(expected, actual, strict=True):
            assert_same(one, other, tolerance)
        return
    if isinstance(expected, Exception) or isinstance(actual, Exception):
        assert isinstance(expected, Exception) and isinstance(actual, Exception), f"expected {expected}, got {actual}"
        return
    one, other = (np.asarray(value, object if isinstance(value, bytes) else None) for value in (expected, actual))
    assert (one.dtype, one.shape) == (other.dtype, other.shape), f"expected {one!r}, got {other!r}"
    if one.dtype == object:
        assert one.tolist() == other.tolist(), f"expected {one!r}, got {other!r}"
    elif tolerance and (tf.as_dtype(one.dtype).is_floating or np.iscomplexobj(one)):
        one, other = one.astype(np.complex128), other.astype(np.complex128)
        largest = np.abs(one[np.isfinite(one)]).max(initial=0)
        np.testing.assert_allclose(other, one, rtol=0, atol=tolerance * largest)
    else:
        assert _significant_bits(one) == _significant_bits(other), f"expected {one!r}, got {other!r}"


def check_graph(
    graph: GraphDef,
    fetch: Sequence[str],
    feed: Mapping[str, Any] | None = None,
    *flags: object,
    setup: Sequence[str] = (),
    tolerance: float = 0,
    passes: str | None = None,
    rules: str | None = None,
) -> Optimized:
    """Optimizes the graph for `fetch` and `setup`, and checks that it gives the same results for `feed`.

    Fed placeholders are kept even if nothing reads them. To feed any other tensor, pass "--feed=NAME" too.
    """
    kept = [node_name(tensor) for tensor in (*fetch, *setup, *(feed or {}))]
    optimized = optimize(graph, *flags, fetch=kept, passes=passes, rules=rules)
    assert_same(run(graph, fetch, feed, setup), run(optimized.graph, fetch, feed, setup), tolerance)
    return optimized


def check_dataset(
    dataset: tf.data.Dataset, *flags: object, limit: int = 10_000, passes: str | None = None, rules: str | None = None
) -> Optimized:
    """Optimizes the pipeline, and checks that it yields the same elements in the same order."""
    graph, spec = dataset_graph(dataset), dataset.element_spec
    optimized = optimize(graph, *flags, passes=passes, rules=rules)
    assert_same(elements(graph, spec, limit), elements(optimized.graph, spec, limit))
    return optimized
