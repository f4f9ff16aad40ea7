"""Checkpoints with variables, control flow and a train op are converted whole, and can be trained further."""

import pytest
import tensorflow as tf

from tests import judge
from tests.binary import graft
from tests.layout.graphs import NCHW, NHWC, TOLERANCE, build, conv, formats, given, numbers

tf1 = tf.compat.v1
X = numbers(2, 4, 3, 4)


@pytest.fixture
def v1_control_flow():
    tf1.disable_control_flow_v2()
    yield
    tf1.enable_control_flow_v2()


def loop(step, x):
    return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, step(y)), [0, x])[1]


def branch(step, x):
    return tf.cond(given(True), lambda: step(x), lambda: x)


def nested(step, x):
    return loop(lambda y: branch(step, y), x)


def mapped(step, x):
    return tf.reduce_sum(tf.map_fn(step, tf.stack([x, -x])), 0)


def save(model, folder, trains=False):
    with tf.Graph().as_default(), tf1.Session() as session:
        y = tf.identity(model(tf1.placeholder(tf.float32, X.shape, name="x")), name="y")
        if trains:
            tf1.train.GradientDescentOptimizer(0.01).minimize(tf.reduce_sum(tf.sin(y)), name="train")
        session.run(tf1.global_variables_initializer())
        tf1.train.Saver().save(session, str(folder / "in"))


def convert(folder, passes):
    summary = graft("optimize", folder / "in.meta", "-o", folder / "out.meta", "--passes", passes).stderr
    assert "layout left" not in summary
    return tf1.MetaGraphDef.FromString((folder / "out.meta").read_bytes()).graph_def


def resume(folder, name, trains=False, gradient=None):
    """`y`, after a step of training if asked, and its gradient if that is built "before" or "after" the restore."""
    with tf.Graph().as_default() as graph, tf1.Session() as session:
        saver = tf1.train.import_meta_graph(str(folder / f"{name}.meta"))
        x, y = graph.get_tensor_by_name("x:0"), graph.get_tensor_by_name("y:0")
        fetch = [y, *(tf.gradients(tf.sin(y), x) if gradient == "before" else [])]
        saver.restore(session, str(folder / "in"))
        fetch += tf.gradients(tf.sin(y), x) if gradient == "after" else []
        if trains:
            session.run("train", {x: X})
        return session.run(fetch, {x: X})


def assert_resumes_alike(folder, **options):
    judge.assert_same(resume(folder, "in", **options), resume(folder, "out", **options), TOLERANCE)


def collected(value):
    tensor = tf.negative(-value)
    tf1.add_to_collection(tf1.GraphKeys.SUMMARIES, tensor)
    return tensor


KEPT = {
    "ref variable": lambda value: tf1.Variable(value, use_resource=False),
    "resource variable": lambda value: tf1.Variable(value, use_resource=True),
    "label": lambda value: tf.identity(tf.negative(-value), name="offset"),
    "collected": collected,
}


@pytest.mark.usefixtures("v1_control_flow")
@pytest.mark.parametrize("flow", [loop, branch, nested])
@pytest.mark.parametrize("kept", KEPT)
def test_a_kept_tensor_has_its_shape_inside_v1_control_flow(kept, flow, tmp_path):
    def model(x):
        scale, offset = tf1.Variable(0.5), KEPT[kept](numbers(4))
        return scale * flow(lambda y: tf.tanh(conv(tf.tanh(conv(y) + offset)) + offset), x)

    save(model, tmp_path)
    for passes in (NCHW, f"default,{NCHW},default"):
        converted = convert(tmp_path, passes)
        assert (formats(converted), judge.count_ops(converted, "Transpose")) == ({"NCHW"}, 2)
        assert_resumes_alike(tmp_path, gradient="after")


@pytest.mark.usefixtures("v1_control_flow")
@pytest.mark.parametrize("flow", [loop, branch, nested])
def test_a_label_in_v1_control_flow_keeps_its_name_and_its_context(flow, tmp_path):
    def model(x):
        offset = tf1.Variable(numbers(4))
        before = tf.identity(conv(x), name="before")
        return flow(lambda y: conv(tf.identity(tf.tanh(conv(y) + offset), name="inside")) + before, before)

    save(model, tmp_path)
    for passes in ("default", NCHW, f"default,{NCHW},default"):
        assert {"before", "inside"} <= {node.name.split("/")[-1] for node in convert(tmp_path, passes).node}
        assert_resumes_alike(tmp_path, gradient="after")


def biased(flow, activation=tf.tanh, between=lambda y: y):
    def model(x):
        weights, bias = tf1.Variable(numbers(3, 3, 4, 4) / 3), tf1.Variable(numbers(4))

        def layer(y):
            y = tf.nn.bias_add(between(tf.nn.conv2d(y, weights, 1, "SAME", "NCHW")), bias, "NCHW")
            return activation(y) * bias[:, None, None]

        return flow(layer, x)

    return model


@pytest.mark.usefixtures("v1_control_flow")
@pytest.mark.parametrize(
    "model", [biased(loop), biased(nested), biased(loop, between=tf.sin), biased(mapped, tf.nn.relu)]
)
def test_the_gradient_of_a_bias_in_a_v1_loop_is_converted(model, tmp_path):
    save(model, tmp_path, trains=True)
    for passes in (NHWC, f"default,{NHWC},default"):
        assert formats(convert(tmp_path, passes)) == {"NHWC"}
        assert_resumes_alike(tmp_path, trains=True)


@pytest.mark.parametrize("flow", [loop, branch, nested])
def test_v2_control_flow_trains_and_takes_a_gradient_before_the_first_run(flow, tmp_path):
    save(biased(flow), tmp_path, trains=True)
    assert formats(convert(tmp_path, NHWC)) == {"NHWC"}
    assert_resumes_alike(tmp_path, trains=True, gradient="before")


@pytest.mark.usefixtures("v1_control_flow")
def test_a_popped_tensor_has_only_the_sizes_that_every_iteration_has():
    def model(x):
        def grow(i, y):
            return i + 1, tf.sin(conv(tf.concat([y, y * y], 1)) * y[:, :1])

        shapes = [tf.TensorShape([]), tf.TensorShape([2, None, 8, 4])]
        return tf.while_loop(lambda i, _: i < 3, grow, [0, x], shapes)[1]

    build(model, gradients=True).check(f"default,{NCHW},default")
