"""Optimizes a tf.data pipeline: serializes it, and makes a dataset of the optimized graph."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.node_def_pb2 import NodeDef

from ._c_api import Optimizer
from ._dataset_state import replace_copies
from ._library import rename_functions
from .errors import Error
from .report import Report


def _serialize(dataset: tf.data.Dataset) -> GraphDef:
    try:
        # Python functions and the like count as external state, but the result stays in this process, where they are.
        ignore = tf.data.experimental.ExternalStatePolicy.IGNORE
        return GraphDef.FromString(dataset._as_serialized_graph(external_state_policy=ignore).numpy())
    except tf.errors.OpError as error:
        raise Error(f"cannot optimize this pipeline, as TensorFlow cannot serialize it: {error.message}") from error


def _instantiate(graph: GraphDef, result: NodeDef, handles: dict[str, tf.Tensor]) -> tf.Tensor:
    if not handles:
        return tf.raw_ops.DatasetFromGraph(graph_def=graph.SerializeToString())
    output = result.input[0] if ":" in result.input[0] else f"{result.input[0]}:0"
    graph.node.remove(result)

    def build() -> tf.Tensor:
        inputs = {f"{name}:0": tf.compat.v1.get_default_graph().capture(handle) for name, handle in handles.items()}
        return tf.graph_util.import_graph_def(graph, inputs, [output], name="")[0]

    return tf.compat.v1.wrap_function(build, [])()


def _rebatched(spec: Any, last_stage: NodeDef) -> Any:
    """Only dense components have their shapes in the graph, so the others take their batch size from those."""
    shapes = [tf.TensorShape(shape) for shape in last_stage.attr["output_shapes"].list.shape]
    types = last_stage.attr["output_types"].list.type
    dense = [shape for shape, dtype in zip(shapes, types, strict=False) if tf.as_dtype(dtype) != tf.variant]
    sizes = {shape[0] if shape.rank else None for shape in dense}
    size = sizes.pop() if len(sizes) == 1 else None
    return tf.nest.map_structure(lambda component: component._unbatch()._batch(size), spec)


def optimize(
    dataset: tf.data.Dataset, optimizer: Optimizer, on_report: Callable[[Report], object] | None
) -> tf.data.Dataset:
    if not isinstance(dataset, tf.data.Dataset):
        raise TypeError(f"expected a tf.data.Dataset, not {type(dataset).__name__}")
    if not tf.executing_eagerly():
        raise Error("optimize_dataset needs eager execution; for a pipeline in a tf.function, use optimize_function")

    graph = _serialize(dataset)
    handles = replace_copies(graph, dataset)
    reports: list[Report] = []
    graph = GraphDef.FromString(optimizer.optimize(graph.SerializeToString(), on_report=reports.append))
    if on_report is not None:
        on_report(reports[0])
    rename_functions(graph)

    result = next(node for node in graph.node if node.op == "_Retval")
    spec = dataset.element_spec
    if any(entry["name"] == "rebatch" and entry["rewrites"] for entry in reports[0]["passes"]):
        spec = _rebatched(spec, next(node for node in graph.node if node.name == result.input[0].partition(":")[0]))
    with tf.device(dataset._variant_tensor.device):
        optimized = tf.data.experimental.from_variant(_instantiate(graph, result, handles), spec)
    # The original owns the Python functions, the tables, the caches and the generators of seeds.
    optimized._graft_original = dataset
    return optimized
