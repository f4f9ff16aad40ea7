"""Runs a GraphDef on TensorFlow and compares results."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from bench.harness.model import Model


class Session:
    """`graph`, which is `model`'s or was made from it, loaded with `model`'s input and variables.

    TensorFlow's own optimizers are off unless `optimize` is set, as they would rewrite both sides of a comparison.
    """

    def __init__(self, model: Model, graph: Path, optimize: bool = False) -> None:
        config = tf.compat.v1.ConfigProto()
        if not optimize:
            config.graph_options.rewrite_options.disable_meta_optimizer = True
            config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
        graph_def = tf.compat.v1.GraphDef.FromString(graph.read_bytes())
        with tf.Graph().as_default() as imported, np.load(model.values) as values:
            tf.import_graph_def(graph_def, name="")
            self._feed = {f"{node.name}:0": values[node.name] for node in graph_def.node if node.op == "Placeholder"}
            initial = {}
            assignments = []
            for name in (node.name for node in graph_def.node if node.op == "VarHandleOp"):
                array = values[name]
                value = tf.compat.v1.placeholder(array.dtype, array.shape, name=f"initial/{name}")
                initial[value] = array
                handle = imported.get_tensor_by_name(f"{name}:0")
                assignments.append(tf.raw_ops.AssignVariableOp(resource=handle, value=value))
        self._fetch = [f"{name}:0" for name in model.fetch]
        self._session = tf.compat.v1.Session(graph=imported, config=config)
        self._session.run(assignments, initial)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def run(self) -> list[np.ndarray]:
        return list(self._session.run(self._fetch, self._feed))


def results(model: Model, graph: Path) -> list[np.ndarray]:
    """Returns what `graph` first computes, as written."""
    with Session(model, graph) as session:
        return session.run()


def identical(expected: Sequence[np.ndarray], actual: Sequence[np.ndarray]) -> bool:
    """Whether each pair has the same dtype, shape and bits."""
    return all(
        (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())
        for a, b in zip(expected, actual, strict=True)
    )


def relative_error(expected: Sequence[np.ndarray], actual: Sequence[np.ndarray]) -> float:
    """Returns the largest difference as a fraction of the largest expected value. NaN if any value is NaN."""
    pairs = list(zip(expected, actual, strict=True))
    if any((a.dtype, a.shape) != (b.dtype, b.shape) for a, b in pairs):
        return float("inf")
    return float(np.max([np.abs(a - b).max() for a, b in pairs]) / np.max([np.abs(a).max() for a in expected]))
