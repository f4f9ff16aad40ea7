"""What conversion keeps: names, hints, devices, colocation, order, control flow and gradients."""

import numpy as np
import pytest
import tensorflow as tf

from tests import judge
from tests.binary import graft
from tests.layout.graphs import (
    NCHW,
    NHWC,
    SIZES,
    TOLERANCE,
    Case,
    build,
    conv,
    formats,
    given,
    gradient_after_import,
    numbers,
    transposes,
)


def two_layers(x):
    return tf.nn.relu(conv(tf.nn.relu(conv(x, name="first"), name="inner"), name="second"), name="outer")


@pytest.fixture
def v1_control_flow():
    tf.compat.v1.disable_control_flow_v2()
    yield
    tf.compat.v1.enable_control_flow_v2()


def test_a_name_that_survives_means_what_it_meant():
    case = build(two_layers, *SIZES["equal"], gradients=True)
    converted = case.convert().graph
    names = {node.name for node in converted.node}
    survivors = [node.name for node in case.graph.node if node.name in names and node.op != "NoOp"]
    assert "inner" not in names
    judge.assert_same(judge.run(case.graph, survivors, case.feed), judge.run(converted, survivors, case.feed), 1e-4)


@pytest.mark.parametrize("fetch", [["first"], ["inner", "outer"], ["norm:0", "norm:1", "norm:2"], ["shape", "outer"]])
def test_fetched_tensors_keep_their_layout(fetch):
    def model(x):
        y = two_layers(x)
        norm = tf.compat.v1.nn.fused_batch_norm(y, numbers(4), numbers(4), name="norm")[0]
        return norm, tf.shape(tf.compat.v1.get_default_graph().get_tensor_by_name("inner:0"), name="shape")

    case = build(model, *SIZES["unknown"])
    converted = judge.check_graph(case.graph, fetch, case.feed, passes=NCHW, tolerance=TOLERANCE)
    assert formats(converted.graph) == {"NCHW"}


def test_a_fed_tensor_keeps_its_layout():
    case = build(two_layers)
    feed = {"inner": numbers(2, 6, 8, 4)}
    converted = judge.check_graph(case.graph, case.fetch, feed, "--feed=inner", passes=NCHW, tolerance=TOLERANCE)
    assert formats(converted.graph) == {"NCHW"}


def test_shape_hints_turn():
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(build(two_layers, gradients=True).graph, name="")
    converted = judge.optimize(graph.as_graph_def(add_shapes=True), passes=NCHW).graph
    hints = {node.name: node.attr.pop("_output_shapes") for node in converted.node if "_output_shapes" in node.attr}
    assert "inner_nchw" in hints
    with tf.Graph().as_default() as inferred:
        tf.import_graph_def(converted, name="")
    for name, hint in hints.items():
        for output, shape in zip(inferred.get_operation_by_name(name).outputs, hint.list.shape, strict=True):
            assert output.shape.is_compatible_with(tf.TensorShape(shape)), name


def test_default_attrs_are_not_filled_in():
    case = build(two_layers)
    for node in case.graph.node:
        for name in ("dilations", "data_format", "explicit_paddings"):
            node.attr.pop(name, None)
    assert {"dilations", "explicit_paddings"}.isdisjoint(case.convert().node("first_nchw").attr)


def test_colocation_and_control_edges_follow_a_renamed_node():
    def model(x):
        first = conv(x, name="first")
        with tf.compat.v1.colocate_with(first), tf.control_dependencies([first]):
            scale = tf.constant(2.0, name="scale")
        return conv(first * scale)

    converted = build(model).check()
    assert list(converted.node("scale").attr["_class"].list.s) == [b"loc:@first_nchw"]
    assert list(converted.node("scale").input) == ["^first_nchw"]
    assert transposes(converted.graph) == 2


def test_new_nodes_are_on_the_device_of_those_they_serve():
    def model(x):
        with tf.device("/job:a/device:GPU:1"):
            return conv(x)

    converted = build(model).convert().graph
    assert {node.device for node in converted.node if node.op in ("Transpose", "Conv2D")} == {"/job:a/device:GPU:1"}


def test_a_variable_is_read_no_earlier():
    with tf.Graph().as_default() as graph:
        image = tf.raw_ops.VariableV2(shape=[2, 6, 8, 4], dtype=tf.float32)
        tf.raw_ops.Assign(ref=image, value=np.zeros([2, 6, 8, 4], np.float32), name="initialize")
        weights = tf.constant(numbers(3, 3, 4, 4))
        with tf.control_dependencies([tf.raw_ops.Assign(ref=image, value=numbers(2, 6, 8, 4), name="assign")]):
            tf.nn.conv2d(image, weights, 1, "SAME", name="y")
    converted = judge.check_graph(graph.as_graph_def(), ["y"], setup=["initialize"], passes=NCHW, tolerance=TOLERANCE)
    assert "^assign" in converted.node(converted.node("y_nchw").input[0]).input


def test_an_update_in_place_is_a_barrier():
    def model(x):
        y = conv(x)
        with tf.control_dependencies([tf.raw_ops.InplaceAdd(x=y, i=[0], v=numbers(1, 6, 8, 4))]):
            return conv(y)

    assert formats(build(model).check().graph) == {"NCHW"}


def loop(x):
    invariant, scale = tf.nn.softmax(x), given(numbers(4))

    def body(i, y):
        return i + 1, tf.pad(conv(y)[:, 1:], [[0, 0], [0, 1], [0, 0], [0, 0]]) * scale + invariant

    y = conv(x)
    return conv(tf.while_loop(lambda i, _: i < 3, body, [0, y], [tf.TensorShape([]), y.shape])[1])


def branches(x):
    y = conv(x)
    return [conv(tf.cond(given(taken), lambda: conv(y), lambda: y * numbers(4))) for taken in (True, False)]


def loop_with_fixed_op(x):
    return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, conv(tf.nn.softmax(conv(y)))), [0, x])[1]


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize(("model", "expected"), [(loop, 3), (branches, 3), (loop_with_fixed_op, 4)])
@pytest.mark.usefixtures("v1_control_flow")
def test_images_pass_through_v1_control_flow(model, expected, sizes):
    there, back = build(model, *SIZES[sizes]).check_both_ways()
    assert formats(there) == {"NCHW"}
    assert (transposes(there), transposes(back)) == (expected, 0)


@pytest.mark.parametrize("model", [loop, branches, loop_with_fixed_op])
@pytest.mark.usefixtures("v1_control_flow")
def test_gradients_of_v1_control_flow(model):
    build(model, gradients=True).check_both_ways()


@pytest.mark.parametrize("model", [loop, branches, lambda x: tf.function(two_layers, autograph=False)(x)])
def test_function_bodies_are_converted(model):
    case = build(model, gradients=True)
    there, back = case.check_both_ways()
    assert formats(there) == {"NCHW"}
    assert judge.count_ops(back, "Transpose") == 0
    before = {function.signature.name: function.signature for function in case.graph.library.function}
    assert all(before.get(each.signature.name, each.signature) == each.signature for each in there.library.function)


def test_an_unknown_custom_gradient_sees_its_own_layout():
    @tf.custom_gradient
    def weighted(x):
        return tf.identity(x), lambda gradient: gradient * numbers(4)

    case = build(lambda x: conv(weighted(conv(x))), *SIZES["equal"])
    judge.assert_same(
        *(gradient_after_import(each, case.feed) for each in (case.graph, case.convert().graph)), TOLERANCE
    )


@tf.RegisterGradient("ScaledByChannel")
def scaled_by_channel(_, gradient):
    return gradient * numbers(4)


@pytest.mark.parametrize(
    ("op", "overrides", "count"),
    [
        (lambda x: tf.sign(x), {"Sign": "Identity"}, 2),
        (lambda x: tf.nn.relu(x), {"Relu": "Softplus"}, 2),
        (lambda x: x * numbers(4), {"Mul": "AddV2"}, 2),
        (lambda x: tf.identity_n([x, 1.0])[0], {"IdentityN": "IdentityN"}, 2),
        (lambda x: tf.raw_ops.PreventGradient(input=tf.stop_gradient(x) + 1) * 0 + x, {"PreventGradient": "Neg"}, 2),
        (lambda x: tf.sign(x), {"Sign": "Softmax"}, 4),
        (lambda x: tf.sign(x), {"Sign": "ScaledByChannel"}, 4),
    ],
)
def test_a_marker_turns_if_its_gradient_is_elementwise(op, overrides, count):
    def model(x):
        y = conv(x)
        with y.graph.gradient_override_map(overrides):
            y = op(y)
        return conv(y)

    case = build(model, *SIZES["equal"])
    converted = case.check().graph
    markers = [node.attr["_gradient_op_type"].s.decode() for node in converted.node if "_gradient_op_type" in node.attr]
    assert (transposes(converted), markers) == (count, list(overrides.values()))
    expected = gradient_after_import(case.graph, case.feed)
    judge.assert_same(expected, gradient_after_import(converted, case.feed), TOLERANCE)


def test_a_saved_model_can_still_be_trained(tmp_path):
    class Model(tf.Module):
        def __init__(self):
            self.weights = tf.Variable(numbers(3, 3, 4, 4))

        @tf.function(input_signature=[tf.TensorSpec([None, 6, 8, 4])], autograph=False)
        def __call__(self, x):
            return conv(tf.nn.silu(tf.nn.conv2d(x, self.weights, 1, "SAME")))

    def results(path):
        model = tf.saved_model.load(path)
        with tf.GradientTape() as tape:
            y = model(numbers(2, 6, 8, 4))
        return [y.numpy(), tape.gradient(y, model.weights).numpy()]

    tf.saved_model.save(Model(), tmp_path / "in")
    assert "(2 convolutions)" in graft("optimize", tmp_path / "in", "-o", tmp_path / "out", "--passes", NCHW).stderr
    judge.assert_same(results(tmp_path / "in"), results(tmp_path / "out"), TOLERANCE)


@pytest.mark.parametrize("device", ["/cpu:0", "/job:a/replica:0/task:1/device:CPU:0", "/device:TPU:0"])
def test_an_op_on_another_device_stays(device):
    def model(x):
        with tf.device(device):
            y = conv(x, name="pinned")
        with tf.compat.v1.colocate_with(y):
            y = conv(y, name="colocated")
        return conv(y, name="free")

    case = build(model)
    next(node for node in case.graph.node if node.name == "colocated").device = ""
    converted = case.convert()
    assert [node.name for node in converted.graph.node if node.op == "Conv2D"] == ["pinned", "colocated", "free_nchw"]
    assert 'left "pinned", "colocated" in NHWC: it does not run on a GPU' in converted.summary


def test_a_function_called_on_a_cpu_stays():
    def model(x):
        with tf.device("/cpu:0"):
            return tf.function(lambda y: tf.function(two_layers, autograph=False)(y), autograph=False)(x)

    assert formats(build(model).convert().graph) == {"NHWC"}


def test_a_dataset_function_stays():
    dataset = tf.data.Dataset.from_tensors(numbers(2, 6, 8, 4)).map(two_layers)
    assert formats(judge.check_dataset(dataset, passes=NCHW).graph) == {"NHWC"}


def test_a_dtype_with_no_gpu_kernel_stays():
    def model(x):
        return tf.nn.conv2d(tf.cast(x * 9, tf.int32), np.ones([2, 2, 4, 4], np.int32), 1, "SAME")

    assert formats(build(model).check().graph) == {"NHWC"}


def test_nhwc_converts_whatever_the_device():
    def model(x):
        with tf.device("/cpu:0"):
            return tf.nn.conv2d(x, numbers(3, 3, 6, 5), [1, 1, 2, 1], "SAME", "NCHW")

    assert formats(build(model).check(NHWC).graph) == {"NHWC"}


@pytest.mark.parametrize(
    ("op", "attrs", "reason"),
    [
        ("_FusedConv2D", {}, "its op or its format has no NHWC form"),
        ("MyConvolution", {}, "its op or its format has no NHWC form"),
        ("Conv2D", {"data_format": b"NCHW_VECT_C"}, "its op or its format has no NHWC form"),
        ("Conv2D", {"_kernel": b"mine"}, "an attr binds it to a kernel"),
        ("Conv2D", {"_gradient_op_type": b"Mine"}, "it has a custom gradient"),
    ],
)
def test_nhwc_names_what_it_cannot_convert(op, attrs, reason):
    def layer(x):
        return tf.nn.conv2d(x, numbers(3, 3, 6, 6), 1, "SAME", "NCHW", name="odd")

    case = build(lambda x: tf.function(layer, autograph=False)(layer(x)))
    for node in judge.all_nodes(case.graph):
        if node.name == "odd":
            node.op = op
            for name, value in attrs.items():
                node.attr[name].s = value
    function = case.graph.library.function[0].signature.name
    assert f'left "odd", "odd" in function "{function}" in NCHW: {reason}' in case.convert(NHWC).summary


def test_converting_twice_changes_nothing_more():
    case = build(two_layers, gradients=True)
    once = case.convert()
    assert once.serialized == case.convert().serialized
    assert Case(once.graph, case.fetch, case.feed).convert().graph == once.graph


def test_a_disabled_conversion_is_absent():
    case = build(two_layers)
    assert case.convert(NCHW, "--disable=ConvertToNchw").graph == case.convert("none").graph
