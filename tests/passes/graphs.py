"""Builds small graphs for the tests of passes."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tests import judge


def build(define: Callable[[], Any]) -> tuple[judge.GraphDef, list[str]]:
    """The graph that `define` makes, and the names of an Identity of each tensor that it returns.

    So the tensors themselves are not fetched, and a pass is free to remove them.
    """
    with tf.Graph().as_default() as graph:
        outputs = [tf.raw_ops.Identity(input=tensor, name="out").op.name for tensor in tf.nest.flatten(define())]
    return graph.as_graph_def(), outputs


def placeholder(name: str = "x", dtype: tf.DType = tf.float32) -> tf.Tensor:
    return tf.raw_ops.Placeholder(dtype=dtype, name=name)


def names(graph: judge.GraphDef) -> set[str]:
    return {node.name for node in graph.node}
