"""Folds that are large enough to be cut into parts for several threads, and to share slabs of memory."""

import os

import numpy as np
import pytest
import tensorflow as tf

from tests import judge


def weights(*shape, dtype=np.float32):
    return tf.constant(np.random.default_rng(sum(shape)).uniform(1, 100, shape).astype(dtype))


def with_subnormal_at(index):
    values = np.ones(500_001, np.float32)
    values[index] = 1e-40
    return tf.constant(values)


def optimize(build):
    with tf.Graph().as_default() as graph:
        tf.identity_n(tf.nest.flatten(build()), name="y")
    before = graph.as_graph_def()
    optimized = judge.optimize(before, passes="fold_constants")
    fetch = [f"y:{port}" for port in range(len(before.node[-1].input))]
    judge.assert_same(judge.run(before, fetch), judge.run(optimized.graph, fetch))
    return optimized


def many_folds():
    return [
        weights(3, 3, 131, 257) * weights(257),
        weights(3, 3, 133, 257) - weights(133, 1),
        tf.transpose(weights(701, 509)),
        tf.transpose(weights(7, 211, 3, 101, dtype=np.int16), [3, 0, 2, 1]),
        tf.reverse(weights(613, 311, dtype=np.float64), [0, 1]),
        tf.cast(weights(300_007, dtype=np.int64), tf.int32),
        *(tf.sqrt(weights(size) + 1.0) for size in range(40_000, 1_000_000, 160_000)),
    ]


def test_the_parts_make_tensorflows_result_whatever_the_number_of_cores():
    optimized = optimize(many_folds)
    assert {node.op for node in optimized.graph.node} == {"Const", "IdentityN"}
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert optimize(many_folds).serialized == optimized.serialized
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.parametrize("index", [0, -1])
def test_a_part_that_declines_stops_the_whole_fold(index):
    assert optimize(lambda: with_subnormal_at(index) * 3).report["rules"] == {}


@pytest.mark.parametrize(
    ("op", "a", "b"),
    [(tf.multiply, 1e-30, 1e-10), (tf.multiply, 1e30, 1e-40), (tf.subtract, 1.5e-38, 1.4e-38), (tf.add, 1e-40, 1)],
)
def test_a_subnormal_operand_or_result_in_the_middle_stops_the_fold(op, a, b):
    operands = np.ones([2, 5000], np.float32)
    operands[:, 2500] = a, b
    assert optimize(lambda: op(*map(tf.constant, operands))).report["rules"] == {}


@pytest.mark.parametrize("index", [None, 0, 2500, -1])
def test_a_weight_is_all_ones_only_if_each_element_is(index):
    weight = np.ones(5000, np.float32)
    if index is not None:
        weight[index] = 2
    with tf.Graph().as_default() as graph:
        tf.identity(tf.compat.v1.placeholder(tf.float32, [5000], "x") * weight * weight, "y")
    optimized = judge.check_graph(graph.as_graph_def(), ["y"], {"x": np.full(5000, 3, np.float32)})
    assert optimized.count("Mul") == (0 if index is None else 2)


def test_a_long_list_of_strings():
    words = [f"word {index}" * (index % 3) for index in range(2_000)] + ["long" * 2_000]
    assert optimize(lambda: tf.reverse(words, [0])).report["rules"] == {"FoldConstant": 1}
