"""Counts the transposes of a GraphDef that move data, going by TensorFlow's own shape inference."""

import math

import tensorflow as tf


def bytes_moved(graph: tf.compat.v1.GraphDef) -> list[int]:
    """The size of each top-level transpose that reorders axes other than those of size 1. Unknown sizes count as 2."""
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(graph, name="")
    sizes = []
    for op in imported.get_operations():
        if op.type != "Transpose":
            continue
        source, order = op.inputs[0], tf.get_static_value(op.inputs[1])
        dims = [2 if dim is None else dim for dim in source.shape.with_rank(len(order)).as_list()]
        moved = [axis for axis in order if dims[axis] != 1]
        if moved != sorted(moved):
            sizes.append(math.prod(dims) * source.dtype.size)
    return sizes
