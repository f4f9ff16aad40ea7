"""Hand-written passes give their reasons through `graft explain` too."""

import numpy as np
import pytest
import tensorflow as tf

from tests import judge
from tests.explain.asking import build, explain, first_miss, times_fired


def noise(name):
    return tf.raw_ops.RandomUniform(shape=[2, 3], dtype=tf.float32, name=name)


# The rule, the graph, and what the answer about the node `n` must say.
CASES = [
    ("MergeDuplicates", lambda x: noise("m") + noise("n"), "it has effects"),
    ("MergeDuplicates", lambda x: tf.cos(x) + tf.cos(-x, name="n"), "no node before it has the same"),
    ("FoldConstant", lambda x: tf.add(x, 1.0, name="n"), "its input 'x' is not a constant"),
    ("FoldConstant", lambda x: x + tf.exp(0.3, name="n"), "may round differently"),
    ("FoldConstant", lambda x: tf.linalg.inv(np.eye(2, dtype=np.float32), name="n"), "does not compute this op"),
    ("FoldConstant", lambda x: tf.cast(tf.range(1_000_000, name="n"), tf.float32), "far larger than its inputs"),
    ("FoldConstant", lambda x: tf.cast(np.arange(10_000).astype(np.int8), tf.float64, name="n"), "model larger"),
    ("FoldKnownShape", lambda x: tf.ones(tf.shape(tf.where(x), name="n")), "does not follow from the shapes"),
    (
        "BypassConstantSwitch",
        lambda x: tf.raw_ops.Switch(data=x, pred=x[0, 0] > 0, name="n")[0],
        "its predicate is not",
    ),
    ("CallConstantBranch", lambda x: tf.cond(x[0, 0] > 0, lambda: x, lambda: -x, name="n"), "picks its branch is not"),
    ("RemoveUnusedNode", lambda x: tf.cos(x, name="n"), "'out' needs it"),
]


@pytest.mark.parametrize(("rule", "define", "phrase"), CASES, ids=[phrase for _, _, phrase in CASES])
def test_the_reason_at_a_node(rule, define, phrase):
    answer = explain(build(define), None, rule=rule, node="n")
    assert "the hand-written pass" in answer and phrase in first_miss(answer)


def test_a_pass_can_be_named_and_lists_only_its_near_misses():
    answer = explain(build(lambda x: tf.cos(x) + tf.exp(0.3, name="n") + tf.negative(2.0)), None, rule="fold_constants")
    assert times_fired(answer) == 1
    assert answer.count("Missed at") == 1 and "Missed at 'n' (Exp)" in answer


def test_a_rewrite_that_needs_approximate():
    answer = explain(build(lambda x: x + tf.exp(0.3)), None, rule="FoldConstantApproximately")
    assert "It fires once with --approximate" in answer


def test_a_pass_that_another_runs_counts_as_in_the_pipeline():
    def define(x):
        first = tf.exp(x)
        second = tf.tan(first)
        with tf.control_dependencies([first]):
            return tf.cos(second)

    assert times_fired(explain(build(define), None, rule="SimplifyControlInputs")) == 1


def test_layout_says_why_an_op_stays():
    def define(x):
        with tf.device("/cpu:0"):
            return tf.nn.conv2d(x, np.ones((3, 3, 4, 4), np.float32), 1, "SAME", name="n")

    answer = explain(build(define, (1, 8, 8, 4)), None, "--passes=layout:target=nchw", rule="ConvertToNchw")
    assert "Missed at 'n' (Conv2D)" in answer and "GPU" in first_miss(answer)


def test_a_dataset_pass_says_why_a_stage_stays():
    graph = judge.dataset_graph(tf.data.Dataset.range(4).map(lambda i: tf.random.normal([])))
    answer = explain(graph, None, "--passes=parallelize_maps", rule="ParallelizeMap")
    assert times_fired(answer) == 0 and "its function has state" in first_miss(answer)
