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
