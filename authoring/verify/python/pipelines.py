"""Reads the elements of a dataset that some tensor of a graph stands for."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from authoring.verify.python.comparison import difference
from authoring.verify.python.running import GraphDef, elements, node_name


def element_spec(graph: Any, tensor: str) -> tuple[Any, ...] | None:
    """What the stage that makes the tensor declares, or None if it is no dataset."""
    nodes = {node.name: node for node in graph.node}
    stage = nodes[node_name(tensor)]
    while stage.op in ("Identity", "_Retval"):
        stage = nodes[node_name(stage.input[0])]
    types = next((stage.attr[name].list.type for name in ("output_types", "Toutput_types") if name in stage.attr), None)
    if "Dataset" not in stage.op or stage.op in ("DatasetToSingleElement", "ReduceDataset"):
        return None
    if types is None:  # The readers of files declare nothing.
        return (tf.TensorSpec([], tf.string),)
    shapes = stage.attr["output_shapes"].list.shape
    return tuple(tf.TensorSpec(tf.TensorShape(shape), dtype) for shape, dtype in zip(shapes, types, strict=False))


def _make_constant(node: Any, value: Any) -> None:
    tensor = tf.make_tensor_proto(value)
    node.CopyFrom(type(node)(name=node.name, op="Const"))
    node.attr["dtype"].type = tensor.dtype
    node.attr["value"].tensor.CopyFrom(tensor)


def _redirect_to_constant(graph: Any, stage: Any, index: int, value: Any) -> None:
    constant = graph.node.add(name=f"{stage.name}/verify_{index}")
    _make_constant(constant, value)
    stage.input[index] = constant.name


# The positions of the two seeds of the stages that draw one anew if both are 0.
_SEEDS = {"ShuffleDataset": 2, "ShuffleDatasetV3": 2, "ShuffleAndRepeatDataset": 2, "ShuffleAndRepeatDatasetV2": 2}
_SEEDS |= {"RandomDataset": 0, "RandomDatasetV2": 0}


def unseeded_stages(graph: Any) -> list[Any]:
    """Those whose order is open. They are run with a seed, but two correct graphs may then still differ."""
    constants = {node.name: node.attr["value"].tensor for node in graph.node if node.op == "Const"}

    def is_unseeded(stage: Any) -> bool:
        seeds = [constants.get(node_name(name)) for name in stage.input[_SEEDS[stage.op] :][:2]]
        return all(seed is not None and not tf.make_ndarray(seed).any() for seed in seeds)

    return [stage for stage in graph.node if stage.op in _SEEDS and is_unseeded(stage)]


def _make_repeatable(graph: Any) -> None:
    """Seeds the shuffles, and keeps caches in memory: through a file, one side would read the other's elements."""
    for stage in unseeded_stages(graph):
        _redirect_to_constant(graph, stage, _SEEDS[stage.op], tf.int64.as_numpy_dtype(1))
    for stage in [stage for stage in graph.node if stage.op in ("CacheDataset", "CacheDatasetV2")]:
        _redirect_to_constant(graph, stage, 1, b"")


def read(graph: Any, tensor: str, spec: Any, feed: Mapping[str, Any], limit: int) -> list[Any]:
    """As running.elements. `feed` gives the values of placeholders."""
    closed = GraphDef(node=[node for node in graph.node if node.op != "_Retval"], library=graph.library)
    closed.versions.CopyFrom(graph.versions)
    for node in closed.node:
        if f"{node.name}:0" in feed:
            _make_constant(node, feed[f"{node.name}:0"])
    _make_repeatable(closed)
    result = closed.node.add(name="verify/dataset", op="_Retval", input=[tensor])
    result.attr["T"].type, result.attr["index"].i = tf.variant.as_datatype_enum, 0
    return elements(closed, spec, limit)


def first_difference(expected: list[Any], actual: list[Any], tolerance: float) -> tuple[int, str] | None:
    """The position of the first element that differs, and how it does."""
    for index, pair in enumerate(zip(expected, actual, strict=False)):
        if how := difference(*pair, tolerance):
            return index, f"at element {index}, {how}"
    shorter = min(len(expected), len(actual))
    return None if len(expected) == len(actual) else (shorter, f"only one side ends after {shorter} elements")
