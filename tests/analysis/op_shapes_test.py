"""Each shape function, given partly known inputs, claims only what TensorFlow's kernel bears out."""

import numpy as np
import pytest
import tensorflow as tf

from tests import judge
from tests.analysis import op_cases
from tests.analysis.claims import check_claims, claims, static_shape
from tests.analysis.shape_cases import SHAPED

OPS = op_cases.EXACT | op_cases.APPROXIMATE | SHAPED
# Their sizes depend on elements that are not tracked.
DATA_DEPENDENT = {"SegmentSum", "Unique", "Where"}


def build(cases, blur):
    """The graph, and each tensor's value. With odds `blur`, a rank, size or integer element is hidden."""
    rng = np.random.default_rng(op_cases.SEED)
    graph, values = judge.GraphDef(versions={"producer": 1000}), {}

    def add_input(name, array):
        values[f"{name}:0"] = array
        if array.dtype in (np.int32, np.int64) and rng.random() >= blur:
            if blur and array.ndim == 1 and array.size:
                parts = [f"{name}_{index}" for index in range(array.size)]
                for part, element in zip(parts, array, strict=True):
                    add_input(part, np.asarray(element))
                attrs = {"T": {"type": tf.as_dtype(array.dtype).as_datatype_enum}, "N": {"i": array.size}}
                graph.node.add(name=name, op="Pack", input=parts, attr=attrs)
            else:
                op_cases.add_constant(graph, name, array)
            return
        shape = None if rng.random() < blur / 2 else [None if rng.random() < blur else size for size in array.shape]
        node = graph.node.add(name=name, op="Placeholder")
        node.attr["dtype"].type = tf.as_dtype(array.dtype).as_datatype_enum
        node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())

    for case in cases:
        case.add_to(graph, add_input)
        values.update({f"{case.name}:{port}": result for port, result in enumerate(case.results or [])})
    return graph, values


@pytest.mark.parametrize("op", sorted(OPS))
def test_claims_hold(op):
    dtypes = [tf.float32] * 12 if op in SHAPED else [tf.float32, tf.int32, tf.int32, tf.int64, tf.bool] * 4
    cases = op_cases.cases(op, OPS[op], dtypes)
    valid = [case for case in cases if case.results is not None]
    assert valid

    graph, values = build(cases, blur=0.3)
    check_claims(claims(graph), values)

    graph, values = build(cases, blur=0)
    claimed = claims(graph)
    check_claims(claimed, values)
    exact = [static_shape(claimed[f"{case.name}:0"]) == list(case.results[0].shape) for case in valid]
    assert op in DATA_DEPENDENT or sum(exact) >= len(valid) / 3


@pytest.mark.parametrize("op", ["AvgPool", "Conv2D", "DepthwiseConv2dNative", "MaxPool", "SpaceToDepth"])
def test_channels_first_agrees_with_tensorflows_inference(op):
    """The CPU has no kernels to ask."""
    cases = op_cases.cases(op, OPS[op], [tf.float32] * 8)
    for case in cases:
        case.operands[0] = case.operands[0].transpose(0, 3, 1, 2)
        for name, numbers in case.attrs.items():
            if isinstance(numbers, list):
                case.attrs[name] = np.reshape(numbers, [4, -1])[[0, 3, 1, 2]].ravel().tolist()
        case.attrs["data_format"] = "NCHW"
    definition, _ = build(cases, blur=0)
    claimed = claims(definition)
    with tf.Graph().as_default():
        for tensor in tf.import_graph_def(definition, name="", return_elements=[f"{case.name}:0" for case in cases]):
            assert claimed[tensor.name]["shape"] == tensor.shape.as_list()


def test_a_fused_convolution_has_the_convolutions_shape():
    case = op_cases.Case("y", "Conv2D", tf.float32, [np.ones([1, 5, 5, 2], "f"), np.ones([3, 3, 2, 4], "f")], {})
    case.attrs = {"strides": [1, 2, 2, 1], "padding": "VALID"}
    graph, _ = build([case], blur=0)
    node = graph.node[-1]
    node.op = "_FusedConv2D"
    node.input.append(node.input[1])
    node.attr["num_args"].i = 1
    node.attr["TArgs"].list.type.append(1)
    assert claims(graph)["y:0"]["shape"] == [1, 2, 2, 4]


def test_absurd_operands_and_attrs_do_no_harm():
    rng = np.random.default_rng(op_cases.SEED)
    extremes = [0, 1, -1, 2, -2, 3, 255, 2**31 - 1, -(2**31), 2**62, 2**63 - 1, -(2**63), -(2**63) + 5]

    def spoil(array):
        if rng.random() < 0.3:
            array = np.resize(array, rng.integers(4, size=rng.integers(4)))
        if array.dtype in (np.int32, np.int64) and array.size and rng.random() < 0.5:
            array = array.copy()
            array.flat[rng.integers(array.size)] = rng.choice(extremes).astype(array.dtype)
        return array

    cases = [
        case
        for op in OPS
        for case in op_cases.draw_cases(
            op, OPS[op], [tf.float32, tf.float32] if op in SHAPED else [tf.int64, tf.float32] * 2
        )
    ]
    for case in cases:
        case.operands = tf.nest.map_structure(spoil, case.operands)
        for name, value in case.attrs.items():
            if rng.random() < 0.2 and type(value) is int and not name.startswith("num"):
                case.attrs[name] = int(rng.choice(extremes))
            elif rng.random() < 0.2 and isinstance(value, list) and name != "shape":
                case.attrs[name] = rng.choice(extremes, len(value) + rng.integers(2)).tolist()
    for blur in (0, 0.3):
        graph, values = build(cases, blur)
        check_claims(claims(graph), values)
        assert judge.optimize(graph, "--approximate", passes="fold_constants").fired(
            "FoldKnownShape" if blur else "FoldConstant"
        )
