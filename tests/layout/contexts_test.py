"""MetaGraphs with V1 conditions and loops are converted, and can still be imported and trained."""

import pytest
import tensorflow as tf

from tests import judge
from tests.binary import graft
from tests.layout.graphs import NCHW, NHWC, TOLERANCE, Case, conv, formats, given, numbers, on_stock_cpu

tf1 = tf.compat.v1
FEED = {"x": numbers(2, 6, 8, 4)}


@pytest.fixture(autouse=True)
def v1_control_flow():
    tf1.disable_control_flow_v2()
    yield
    tf1.enable_control_flow_v2()


def in_nchw(x):
    y = tf.nn.conv2d(x, numbers(3, 3, 6, 6) / 4, 1, "SAME", "NCHW")
    return tf.nn.avg_pool2d(tf.tanh(y * numbers(6, 1, 1)), [1, 2], 1, "SAME", "NCHW")


def in_nhwc(x):
    return tf.tanh(conv(x) * numbers(4))


def repeat(step, x):
    return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, step(y)), [0, x])[1]


def branch(layer, x):
    y = layer(x)
    return layer(tf.cond(given(True), lambda: layer(y) + y, lambda: -y))


def loop(layer, x):
    y = layer(x)
    return layer(repeat(lambda z: layer(z) + y, y))


def nested(layer, x):
    y = layer(x)
    return repeat(lambda z: repeat(layer, tf.cond(tf.reduce_sum(z) < 1e9, lambda: layer(z) + y, lambda: z)), y)


def with_fixed_op(layer, x):
    y = layer(x)
    return repeat(lambda z: layer(tf.nn.softmax(z)) + tf.nn.softmax(y), y)


MODELS = [branch, loop, nested, with_fixed_op]


def export(model, layer, trains=False):
    with tf.Graph().as_default():
        x = tf1.placeholder(tf.float32, FEED["x"].shape, name="x")
        y = model(layer, x)
        tf.identity(tf.gradients(tf.sin(y), x)[0] if trains else y, name="result")
        return tf1.train.export_meta_graph()


def convert(meta, passes, folder, *flags):
    (folder / "in.meta").write_bytes(meta.SerializeToString())
    summary = graft("optimize", folder / "in.meta", "-o", folder / "out.meta", "--passes", passes, *flags).stderr
    assert "layout left" not in summary
    return tf1.MetaGraphDef.FromString((folder / "out.meta").read_bytes())


def imported(meta, with_gradient):
    with tf.Graph().as_default() as graph:
        tf1.train.import_meta_graph(meta)
        x, result = graph.get_tensor_by_name("x:0"), graph.get_tensor_by_name("result:0")
        fetch = [result, *(tf.gradients(tf.sin(result), x) if with_gradient else [])]
    return Case(graph.as_graph_def(), [tensor.name for tensor in fetch], FEED)


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("layer", "passes"), [(in_nhwc, NCHW), (in_nchw, NHWC), (in_nchw, f"{NHWC},default")])
def test_contexts_follow_their_nodes(layer, passes, model, trains, tmp_path):
    meta = export(model, layer, trains)
    converted = convert(meta, passes, tmp_path)
    assert formats(converted.graph_def) == {"NCHW" if passes == NCHW else "NHWC"}
    judge.assert_same(imported(meta, not trains).run(), imported(converted, not trains).run(), TOLERANCE)
    if not trains and model is not with_fixed_op:
        assert judge.count_ops(converted.graph_def, "Transpose") == 2


def test_a_listed_node_that_is_fetched_or_fed_keeps_its_name(tmp_path):
    meta = export(branch, in_nchw)
    converted = convert(meta, NHWC, tmp_path, "--fetch=result,cond/Conv2D", "--feed=cond/AvgPool2D")
    assert formats(converted.graph_def) == {"NHWC"}
    for feed in (FEED, FEED | {"cond/AvgPool2D": numbers(2, 6, 8, 4) + 1}):
        results = [judge.run(imported(each, True).graph, ["result", "cond/Conv2D"], feed) for each in (meta, converted)]
        judge.assert_same(*results, TOLERANCE)


def test_they_come_to_run_on_a_stock_cpu(tmp_path):
    metas = [export(model, in_nchw) for model in MODELS]
    cases = [imported(convert(meta, NHWC, tmp_path), True) for meta in metas]
    judge.assert_same([imported(meta, True).run() for meta in metas], on_stock_cpu(cases, tmp_path), TOLERANCE)
