"""The pattern that `graft inspect --node` prints compiles, and matches that node."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import function

from tests.binary import graft
from tests.explain.asking import build, counts, save

ops = tf.raw_ops


def pattern(node, *flags):
    return graft("inspect", "in.pb", "--node", node, *flags).stdout


def assert_all_match(graph, most, depths):
    """Makes one rule for each of a sample of nodes, which marks that node."""
    save(graph)
    places = [(node.name, []) for node in graph.node]
    for body in graph.library.function:
        places += [(node.name, ["--function", body.signature.name]) for node in body.node_def]
    chosen = random.Random(0).sample(places, min(most, len(places)))
    rules = [
        f"unsafe rule R{index} {{ the_root @\n{pattern(name, *where, f'--depth={depths[index % len(depths)]}')}"
        f"where name(the_root) == {json.dumps(name)} => the_root with (_seen{index} = true) }}"
        for index, (name, where) in enumerate(chosen)
    ]
    fired = counts(*save(graph, "\n".join(rules)), "--passes=my")
    assert [rule for index, rule in enumerate(rules) if f"R{index}" not in fired] == []


@pytest.mark.parametrize("name", ["frozen", "train", "dataset"])
def test_patterns_match_on_real_graphs(real_graphs, name):
    assert_all_match(real_graphs[name], 120, [1, 2, 3, 5, 8])


def test_patterns_match_on_awkward_graphs():
    def define(x):
        top = tf.math.top_k(x, 2)
        parts = tf.split(x, 3, axis=1)
        for value in [-0.0, np.nan, -np.inf, 1e-40, np.float16(0.1), 0.1, np.uint64(2**64 - 1), 1j, b'a"\n\xff', []]:
            tf.raw_ops.Identity(input=tf.constant(value))
        tf.raw_ops.Identity(input=tf.constant(0.1, tf.float64))
        tf.raw_ops.IdentityN(input=[1, "a", 2.5])
        tf.raw_ops.IdentityN(input=[1, "a", x])
        tf.add_n([x + float(i) for i in range(40)])
        tf.cast(top.indices, tf.float32) + top.values
        tf.concat([parts[2], parts[0], parts[2]], 1)
        tf.ensure_shape(x, [None, 3])
        for device in ["/cpu:0", None, "/gpu:0"]:
            with tf.device(device):
                x = tf.cos(x)
        tf.cos(function.Defun(tf.float32, func_name="Twice")(lambda y: y + y)(x))
        tf.atan2(*function.Defun(tf.float32, func_name="both")(lambda y: (y, -y))(x))
        tf.compat.v1.placeholder_with_default(x, None) + tf.compat.v1.Variable(1.0, use_resource=False)
        return tf.compat.v1.while_loop(lambda y: y[0, 0] < 3, lambda y: y + 1, [x])

    tf.compat.v1.disable_control_flow_v2()
    try:
        graph = build(define)
    finally:
        tf.compat.v1.enable_control_flow_v2()
    graph.node.add(name="custom", op="Unheard", input=["x"])
    graph.node.add(name="after", op="Neg", input=["custom:1"]).attr["T"].type = tf.float32.as_datatype_enum
    assert_all_match(graph, 1000, [4])


def test_a_pattern_fires_as_it_is_pasted():
    def define(x):
        inner = ops.LeakyRelu(features=x * 0.5, alpha=0.25)
        tf.cos(inner)
        return tf.subtract(tf.tanh(inner), inner, name="root")

    graph = build(define)
    save(graph)
    assert pattern("root", "--depth=3") == (
        '// x: float[2, 3] from Placeholder "x"\n'
        "Sub(Tanh(leakyrelu @ shared LeakyRelu(Mul(x, 0.5), alpha = 0.25)), leakyrelu)\n"
    )
    assert counts(*save(graph, f"rule R {{\n{pattern('root')}=> Relu(x) }}"), "--passes=my") == {"R": 1}
    assert pattern("root", "--depth=1").splitlines()[-1] == "Sub(x, y)"


def test_a_pattern_stops_at_what_a_checkpoint_lets_be_fed():
    with tf.Graph().as_default():
        name = tf.constant("model", name="file")
        tf.compat.v1.Variable(1.0)
        tf.strings.length(name, name="root")
        saver = tf.compat.v1.train.Saver().as_saver_def()
        saver.filename_tensor_name = name.name
        tf.compat.v1.train.export_meta_graph("in.pb", saver_def=saver)
    assert pattern("root").endswith("\nStringLength(input)\n")
    assert "no rule fires there" in graft("inspect", "in.pb", "--node=file").stderr
    Path("my.rules").write_text('rule R { StringLength("model") => 5 }')
    assert "may come from outside" in graft("explain", "in.pb", "--rules=my.rules", "--rule=R").stdout


def test_the_greatest_depth_stays_within_what_compiles():
    def define(x):
        layer = [x + float(i) for i in range(8)]
        for _ in range(45):
            layer = [a * b for a, b in zip(layer, layer[1:] + layer[:1], strict=True)]
        return layer[0]

    graph = build(define)
    save(graph)
    assert counts(*save(graph, f"rule R {{\n{pattern('out', '--depth=40')}=> 0 }}"), "--passes=my") == {"R": 1}


def test_names_stay_text():
    graph = build(tf.cos)
    graph.node[0].name = graph.node[1].input[0] = "x\n} rule \x1b[2J"
    save(graph)
    assert pattern("out") == '// x: float[2, 3] from Placeholder "x\\n} rule \\x1b[2J"\nSin(Cos(x))\n'


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--node=ou"], 1, "did you mean 'out'?"),
        (["--node=out", "--depth=0"], 2, "--depth is from 1 to 40"),
        (["--depth=2"], 2, "--depth needs --node"),
        (["--node=out", "--json"], 2, "--json"),
    ],
)
def test_a_request_that_is_amiss(flags, status, message):
    assert message in graft("inspect", *save(build(tf.cos)), *flags, status=status).stderr
