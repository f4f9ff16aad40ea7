"""What the pass folds, what it must leave, and what it keeps of the nodes that it replaces."""

import numpy as np
import pytest
import tensorflow as tf

from tests import judge

v1 = tf.compat.v1
raw = tf.raw_ops
WEIGHT = np.random.default_rng(0).normal(size=[64, 64]).astype(np.float32)


def define(build):
    with tf.Graph().as_default() as graph:
        tf.identity_n(tf.nest.flatten(build()), name="y")
    return graph.as_graph_def()


def fold(build, *flags, feeds=({},), setup=()):
    """Folds the graph, and checks its outputs for each feed."""
    graph = define(build)
    fetch = [f"y:{port}" for port in range(len(graph.node[-1].input))]
    optimized = judge.optimize(graph, *flags, passes="fold_constants")
    for feed in feeds:
        judge.assert_same(judge.run(graph, fetch, feed, setup), judge.run(optimized.graph, fetch, feed, setup))
    return optimized


def x(*shape):
    return v1.placeholder(tf.float32, shape, name="x")


def ones(*shape):
    return {"x": np.ones(shape, np.float32)}


@pytest.fixture
def v1_control_flow():
    v1.disable_control_flow_v2()
    yield
    v1.enable_control_flow_v2()


def test_a_chain_becomes_one_constant_with_the_last_name_device_and_colocation():
    def build():
        other = v1.no_op(name="other")
        product = tf.identity(tf.constant([1.0, 2.0])) * 3
        with tf.device("/cpu:0"):
            placed = tf.sqrt(product, name="placed")
        with v1.colocate_with(other):
            return placed, tf.add(tf.constant(1), 2, name="colocated")

    result = fold(build)
    assert sorted(node.name for node in result.graph.node) == ["colocated", "other", "placed", "y"]
    assert (result.node("placed").op, result.node("placed").device) == ("Const", "/device:CPU:0")
    assert result.node("colocated").attr["_class"].list.s == [b"loc:@other"]


def test_control_inputs_of_the_node_and_of_its_operands_carry_over():
    def build():
        with tf.control_dependencies([v1.no_op(name="first")]):
            operand = tf.constant(1.0)
        with tf.control_dependencies([v1.no_op(name="second")]):
            return tf.negative(operand, name="folded")

    assert sorted(fold(build).node("folded").input) == ["^first", "^second"]


def test_control_edges_stay_linear_along_a_chain():
    def build():
        value = tf.constant(1)
        for _ in range(200):
            with tf.control_dependencies([v1.no_op()]):
                value = tf.negative(value)
            tf.identity(value)
        return value

    result = fold(build)
    assert result.count("Neg") == 0
    assert sum(len(node.input) for node in result.graph.node) < 200 * 40


def test_nothing_is_folded_from_what_can_be_fed_or_through_a_gradient_marker():
    def build():
        fed = tf.add(tf.constant([1, 2]), 1, name="fed")
        default = v1.placeholder_with_default([1, 2], [None], name="default")
        return -fed, raw.Shape(input=fed), -default, -tf.stop_gradient(tf.constant([1]))

    result = fold(build, "--feed=fed", feeds=[{"fed": [5, 6], "default": [7]}])
    assert (result.count("Neg"), result.count("StopGradient")) == (3, 1)


def test_known_parts_of_a_shape_fold():
    def build():
        image = x(None, 4, 6)
        shape = raw.Shape(input=image)
        return tf.reshape(image, [-1, shape[1] * shape[2]]), shape[0], raw.Rank(input=image)

    result = fold(build, feeds=[ones(3, 4, 6)])
    assert [result.count(op) for op in ("StridedSlice", "Mul", "Pack", "Rank")] == [1, 0, 0, 0]


def test_the_known_outputs_of_an_op_with_several_fold():
    def build():
        known, unknown = raw.ShapeN(input=[tf.zeros([2, 3]) + x(3), v1.placeholder(tf.float32, name="z")])
        return known, unknown, *tf.split(tf.constant([1.0, 2.0]), 2)

    result = fold(build, feeds=[ones(3) | {"z": [1.0]}])
    assert (result.count("Split"), result.count("ShapeN")) == (0, 1)
    assert result.node(result.node("y").input[0]).op == "Const"


def test_an_op_with_several_outputs_stays_if_it_is_fetched():
    graph = define(lambda: tf.split(tf.constant([1.0, 2.0]), 2, name="halves"))
    judge.check_graph(graph, ["halves:1", "y:0"], passes="prune,fold_constants")


def test_an_effect_behind_a_folded_shape_still_happens():
    def build():
        counter = raw.VariableV2(shape=[], dtype=tf.int32)
        raw.Assign(ref=counter, value=0, name="reset")
        with tf.control_dependencies([raw.AssignAdd(ref=counter, value=1)]):
            source = tf.identity(x(2))
        with tf.control_dependencies([raw.Shape(input=source)]):
            return counter + 0

    assert fold(build, feeds=[ones(2)], setup=["reset"]).count("Shape") == 0


def test_a_shape_in_an_untaken_branch_stays_dead():
    def build():
        untaken, taken = raw.Switch(data=x(2, 3), pred=v1.placeholder(tf.bool, [], name="p"))
        return raw.Merge(inputs=[raw.Size(input=untaken), raw.Rank(input=taken)])

    result = fold(build, feeds=[ones(2, 3) | {"p": taken} for taken in (True, False)])
    assert result.count("Size") == result.count("Rank") == 0


def test_constants_stay_in_their_loop_frame(v1_control_flow):
    def build():
        def body(i, total):
            return i + tf.constant(1) * tf.constant(1), total + tf.cast(
                raw.Size(input=total), tf.float32
            ) + raw.ZerosLike(x=total)

        return tf.while_loop(lambda i, _: i < 3, body, [0, x(2)])

    result = fold(build, feeds=[ones(2)])
    assert [result.count(op) for op in ("Mul", "Size", "Cast", "ZerosLike")] == [0, 0, 0, 0]


def test_function_bodies_fold():
    @tf.function(input_signature=[tf.TensorSpec(None)])
    def scaled(value):
        low, high = tf.unstack(tf.constant([2.0, 3.0]))
        return value * (low * high), raw.Shape(input=value), low - high

    result = fold(lambda: scaled(x(2)), feeds=[ones(2)])
    assert [result.count(op) for op in ("Mul", "Sub", "Unpack", "Shape")] == [1, 0, 0, 0]


def test_a_buffer_that_is_overwritten_is_neither_made_nor_read_as_a_constant():
    def build():
        buffer = tf.fill([2], 1.0)
        with tf.control_dependencies([raw.InplaceAdd(x=buffer, i=[0], v=[1.0])]):
            return buffer * 2

    result = fold(build)
    assert (result.count("Fill"), result.count("Mul")) == (1, 1)


def test_an_error_that_drops_an_element_is_not_folded_away():
    dataset = tf.data.Dataset.range(4).map(lambda n: raw.Size(input=tf.reshape(tf.range(n), [2]))).ignore_errors()
    judge.check_dataset(dataset, passes="fold_constants,prune")


def test_a_weight_is_transformed_only_where_that_leaves_one_copy():
    assert fold(lambda: tf.transpose(tf.constant(WEIGHT)) * 2).count("Const") == 1

    def shared():
        weight = tf.constant(WEIGHT)
        return tf.transpose(weight), weight + x()

    assert fold(shared, feeds=[ones()]).count("Transpose") == 1


@pytest.mark.parametrize("dtype", [np.float16, np.int8])
@pytest.mark.parametrize("rows", [4, 64])
def test_a_narrow_weight_is_not_widened(dtype, rows):
    assert fold(lambda: tf.cast(tf.constant((WEIGHT[:rows] * 9).astype(dtype)), tf.float32) * 0.5).count("Cast") == 1


@pytest.mark.parametrize(
    "build",
    [
        lambda: tf.range(100_000),
        lambda: tf.tile(tf.constant([1.0, 2.0]), [100_000]),
        lambda: tf.constant(WEIGHT[0])[:, None] * tf.constant(WEIGHT[1]),
        lambda: tf.tile(tf.constant(["a" * 3000, "b"]), [100]),
        lambda: tf.fill([1 << 20, 1 << 20], 1.0),
        lambda: raw.ZerosLike(x=x(1 << 20, 1 << 20)),
    ],
)
def test_a_small_graph_stays_small(build):
    result = fold(build, feeds=[])
    assert result.node(result.node("y").input[0]).op != "Const"


def test_many_small_expansions_do_not_add_up():
    assert len(fold(lambda: [tf.range(start, start + 1000) for start in range(300)]).serialized) < 400_000


def test_a_huge_splat_is_computed_on_without_being_expanded():
    graph = define(lambda: (tf.constant([[1.0]], name="huge") * 2)[5:7, 0])
    for dim in graph.node[0].attr["value"].tensor.tensor_shape.dim:
        dim.size = 1 << 20
    result = judge.optimize(graph, passes="fold_constants")
    assert judge.run(result.graph, ["y"])[0].tolist() == [2, 2]


def test_rounding_needs_the_flag_and_the_summary_says_so():
    graph = define(lambda: tf.math.rsqrt(tf.constant([2.0, 3.0])))
    exact = judge.optimize(graph, passes="fold_constants")
    assert exact.count("Rsqrt") == 1 and "FoldConstantApproximately" in exact.summary
    assert (
        judge.check_graph(graph, ["y"], None, "--approximate", tolerance=1e-6, passes="fold_constants").count("Rsqrt")
        == 0
    )


def test_a_subnormal_weight_is_flushed_only_on_request():
    graph = define(lambda: tf.constant([1e-40, 1.0]) * 1e30)
    assert judge.check_graph(graph, ["y"], passes="fold_constants").count("Mul") == 1
    assert judge.check_graph(graph, ["y"], None, "--approximate", passes="fold_constants").count("Mul") == 0


def test_a_known_shape_does_not_run_the_default_of_a_fed_tensor():
    def build():
        default = tf.random.uniform([2, 3]) + v1.placeholder(tf.float32, [], "unfed")
        return raw.Shape(input=v1.placeholder_with_default(default, [2, 3], "x"))

    graph = define(build)
    optimized = judge.optimize(graph, passes="fold_constants")
    (shape,) = judge.run(optimized.graph, ["y"], {"x": np.zeros([2, 3], np.float32)})
    assert shape.tolist() == [2, 3]
