"""Whatever Graft computes, TensorFlow's kernel gives too; and what the kernel rejects, Graft leaves."""

import functools

import numpy as np
import pytest
import tensorflow as tf

from tests import judge
from tests.analysis import op_cases
from tests.analysis.op_cases import ALL_DTYPES, APPROXIMATE, EXACT, FLOATS

TOLERANCES = {tf.float64: 1e-9, tf.float32: 1e-4, tf.float16: 1e-2, tf.bfloat16: 5e-2}
COMMON = [tf.float32, tf.int32, tf.bool]


def fold(cases, *flags):
    """Each case with its outputs as Graft computed them, if it did."""
    graph = judge.GraphDef()
    for case in cases:
        for port in range(case.add_to(graph, functools.partial(op_cases.add_constant, graph))):
            graph.node.add(name=f"{case.name}_out{port}", op="Sink", input=[f"{case.name}:{port}"])
    nodes = {node.name: node for node in judge.optimize(graph, *flags, passes="fold_constants").graph.node}
    for case in cases:
        sinks = [nodes[name] for port in range(9) if (name := f"{case.name}_out{port}") in nodes]
        sources = [nodes[judge.node_name(sink.input[0])] for sink in sinks]
        if all(source.op == "Const" for source in sources):
            tensors = [
                tf.io.parse_tensor(s.attr["value"].tensor.SerializeToString(), s.attr["dtype"].type) for s in sources
            ]
            yield case, [np.asarray(tensor.numpy(), tensor.dtype.as_numpy_dtype) for tensor in tensors]


def check(folded, tolerances):
    faults = []
    for case, results in folded:
        try:
            assert case.results is not None, "TensorFlow fails"
            try:
                judge.assert_same(case.results, results)
            except AssertionError:
                judge.assert_same(case.results, results, tolerances.get(case.dtype, 0))
        except AssertionError as error:
            faults.append(f"{case.op} {case.dtype.name} {case.operands} {case.attrs}: {error}")
    assert not faults, f"{len(faults)} differ:\n" + "\n".join(faults[:3])


@pytest.mark.parametrize("op", sorted(EXACT))
def test_exact_ops_give_tensorflows_bits(op):
    cases = op_cases.cases(op, EXACT[op], ALL_DTYPES * (12 if op == "Cast" else 2) + COMMON * 5)
    folded = list(fold(cases))
    check(folded, {})
    assert len(folded) >= 3


@pytest.mark.parametrize("op", [*sorted(APPROXIMATE), "AddN", "Prod", "SquaredDifference", "Sum"])
def test_approximate_ops_come_close_and_only_on_request(op):
    cases = op_cases.cases(op, (EXACT | APPROXIMATE)[op], ALL_DTYPES + FLOATS * 5)
    if op in APPROXIMATE:
        assert not list(fold(cases))
    folded = list(fold(cases, "--approximate"))
    check(folded, TOLERANCES)
    assert any(case.dtype == tf.float32 for case, _ in folded)


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
def test_long_operands_are_exact_across_chunks(dtype):
    rng = np.random.default_rng(0)
    a, b = (rng.uniform(0.1, 9, shape).astype(dtype.as_numpy_dtype) for shape in ([3, 37, 101], [37, 1]))
    cases = [op_cases.Case(op, op, dtype, [a, b], {}) for op in ("AddV2", "Mul", "RealDiv", "Less")]
    cases.append(op_cases.Case("Sqrt", "Sqrt", dtype, [a], {}))
    cases.append(op_cases.Case("Transpose", "Transpose", dtype, [a, np.array([0, 2, 1])], {}))
    cases += [op_cases.Case(f"Max{n}", "Max", dtype, [a, np.array(axes)], {}) for n, axes in enumerate([[0], [1, 2]])]
    for case in cases:
        case.run()
    folded = list(fold(cases))
    check(folded, {})
    assert len(folded) == len(cases)


@pytest.mark.parametrize(
    ("op", "operands", "attrs"),
    [
        ("Slice", [[1, 2], [2**63 - 1], [1]], {}),
        ("Max", [1, -(2**63)], {"keep_dims": True}),
        ("Tile", [np.zeros([0], np.int64), [-(2**63)]], {}),
        ("Reshape", [np.zeros([0], np.int64), [2**62, 2**62, 0]], {}),
        ("SplitV", [[7, 7], [1, 2**63 - 1], np.int32(0)], {"num_split": 2}),
    ],
)
def test_an_index_that_overflows_is_not_folded(op, operands, attrs):
    assert not list(fold([op_cases.Case(op, op, tf.int64, [np.array(operand) for operand in operands], attrs)]))
