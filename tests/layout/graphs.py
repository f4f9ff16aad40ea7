"""Builds small convolutional graphs, converts them, and lets TensorFlow compare the results."""

import dataclasses
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from bench.layout.transposes import bytes_moved
from tests import judge
from tests.binary import ROOT

NCHW = "layout:target=nchw"
NHWC = "layout:target=nhwc"
TOLERANCE = 1e-4

# The shape that is fed, and the one that is declared. Where all sizes are equal, a wrong axis is no error.
SIZES = {
    "distinct": ((2, 6, 8, 4), (2, 6, 8, 4)),
    "equal": ((4, 4, 4, 4), (4, 4, 4, 4)),
    "unknown": ((2, 6, 8, 4), (None, None, None, 4)),
}


def numbers(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def given(value: Any, dtype: Any = None) -> tf.Tensor:
    """A tensor of known shape whose value Graft may not rely on."""
    constant = tf.constant(value, dtype)
    return tf.compat.v1.placeholder_with_default(constant, constant.shape)


def conv(x: tf.Tensor, window: int = 3, channels: int = 4, name: str | None = None) -> tf.Tensor:
    weights = numbers(window, window, x.shape[-1] or 4, channels) / window
    return tf.raw_ops.Conv2D(input=x, filter=weights, strides=[1, 1, 1, 1], padding="SAME", name=name)


@dataclasses.dataclass
class Case:
    graph: judge.GraphDef
    fetch: list[str]
    feed: dict[str, np.ndarray]

    def convert(self, passes: str = NCHW, *flags: str) -> judge.Optimized:
        return judge.optimize(self.graph, *flags, passes=passes, fetch=[*self.fetch, *self.feed])

    def with_graph(self, graph: judge.GraphDef) -> "Case":
        return dataclasses.replace(self, graph=graph)

    def run(self) -> list[Any]:
        return judge.run(self.graph, self.fetch, self.feed)

    def run_on_xla(self) -> list[Any]:
        """For the NCHW kernels that oneDNN lacks."""

        graph = judge.GraphDef.FromString(self.graph.SerializeToString())
        for node in graph.node:
            if node.op == "Placeholder":  # XLA refuses one even if nothing reads it.
                node.op = "Const"
                del node.attr["shape"]
                node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(self.feed[node.name]))

        def imported(*values: tf.Tensor) -> list[tf.Tensor]:
            inputs = dict(zip(self.feed, values, strict=True))
            return tf.import_graph_def(graph, inputs, [f"{judge.node_name(name)}:0" for name in self.fetch])

        results = tf.function(imported, jit_compile=True, autograph=False)(*self.feed.values())
        return [result.numpy() for result in results]

    def check(self, passes: str = NCHW, *flags: str) -> judge.Optimized:
        converted = self.convert(passes, *flags)
        judge.assert_same(self.run(), self.with_graph(converted.graph).run(), TOLERANCE)
        return converted

    def check_both_ways(self, xla: bool = False) -> tuple[judge.GraphDef, judge.GraphDef]:
        """Returns the graph in NCHW, and back in NHWC."""
        there = self.with_graph(self.convert(NCHW).graph)
        back = self.with_graph(there.convert(NHWC).graph)
        expected = self.run()
        judge.assert_same(expected, there.run_on_xla() if xla else there.run(), TOLERANCE)
        judge.assert_same(expected, back.run(), TOLERANCE)
        assert formats(back.graph) <= {"NHWC", "NDHWC"}
        return there.graph, back.graph


def build(
    model: Callable[[tf.Tensor], Any],
    fed: Sequence[int] = SIZES["distinct"][0],
    declared: Sequence[int | None] | None = None,
    gradients: bool = False,
) -> Case:
    """`model` maps the placeholder `x` to one result or several. Each is fetched through an Identity."""
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, declared or fed, name="x")
        results = tf.nest.flatten(model(x))
        if gradients:
            loss = tf.add_n([tf.reduce_sum(tf.sin(result)) for result in results])
            sources = [x, *(op.outputs[0] for op in graph.get_operations() if op.type == "PlaceholderWithDefault")]
            found = tf.gradients(loss, [source for source in sources if source.dtype.is_floating])
            results += [gradient for gradient in found if gradient is not None]
        fetch = [tf.identity(result, name="result").op.name for result in results]
    return Case(graph.as_graph_def(), fetch, {"x": numbers(*fed)})


def gradient_after_import(graph: judge.GraphDef, feed: dict[str, np.ndarray]) -> list[Any]:
    with tf.Graph().as_default() as imported:
        x, result = tf.import_graph_def(graph, return_elements=["x:0", "result:0"], name="")
        name = tf.gradients(tf.sin(result), x)[0].name
    return judge.run(imported.as_graph_def(), [name], feed)


def on_stock_cpu(cases: Sequence[Case], folder: Path) -> list[Any]:
    """Each case's results with oneDNN off, or the message of its error."""
    path = folder / "cases"
    path.write_bytes(pickle.dumps(cases))
    environment = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "0"}
    subprocess.run([sys.executable, "-m", "tests.layout.run_on_stock_cpu", path], env=environment, cwd=ROOT, check=True)
    return list(pickle.loads(path.read_bytes()))


def formats(graph: judge.GraphDef, prefix: str = "") -> set[str]:
    """The values of `data_format` among the ops whose names start so."""
    nodes = (node for node in judge.all_nodes(graph) if node.op.startswith(prefix))
    return {node.attr["data_format"].s.decode() for node in nodes if "data_format" in node.attr}


def transposes(graph: judge.GraphDef) -> int:
    return len(bytes_moved(graph))
