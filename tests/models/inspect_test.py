"""`graft inspect` answers the first questions about a file."""

import collections
import json

import tensorflow as tf

from tests import judge
from tests.binary import graft
from tests.models import files


def inspect(path, *flags):
    return json.loads(graft("inspect", path, "--json", *flags).stdout)


def test_frozen_graph(frozen):
    found = inspect(frozen)
    assert (found["kind"], found["encoding"], found["faults"]) == ("GraphDef", "binary", [])
    (graph,) = found["graphs"]
    assert graph["producer"] == files.read(frozen, "graphdef").versions.producer
    assert graph["inputs"] == [
        {"name": "x", "op": "Placeholder", "dtype": "float", "shape": [-1, 64]},
        {"name": "bias", "op": "Placeholder", "dtype": "float", "shape": []},
    ]
    assert [(each["name"], each["shape"]) for each in graph["outputs"]] == [("left", [-1, 32]), ("right", [-1, 32])]
    assert (graph["constant_bytes"], graph["devices"]) == (64 * 64 * 4 + 4, {"/device:CPU:0": 2})
    text = graft("inspect", frozen).stdout
    assert "likely inputs   x: float [?, 64] (Placeholder)" in text and "16.4 kB in constants" in text


def test_saved_model(saved_model):
    (graph,) = inspect(saved_model)["graphs"]
    expected = files.read(saved_model, "savedmodel").meta_graphs[0].graph_def
    assert graph["ops"] == collections.Counter(node.op for node in judge.all_nodes(expected))
    assert (graph["tags"], graph["functions"], graph["variable_bytes"]) == (
        ["serve"],
        len(expected.library.function),
        8,
    )
    assert graph["signatures"]["serving_default"]["inputs"] == {
        "x": {"name": "serving_default_x:0", "dtype": "float", "shape": [-1, 2]}
    }
    assert "out y: float [?, 2]" in graft("inspect", saved_model).stdout


def test_tag_sets_and_checkpoints(v1_models):
    assert [sorted(graph["tags"]) for graph in inspect(v1_models / "saved")["graphs"]] == [["serve"], ["eval", "gpu"]]
    (graph,) = inspect(v1_models / "model.meta")["graphs"]
    assert [each["name"] for each in graph["inputs"]] == ["x"]
    outputs = {each["name"] for each in graph["outputs"]}
    assert {"loss", "unlisted"} <= outputs and not any(name.startswith(("cond/", "while/")) for name in outputs)


def test_a_loss_is_an_output_though_it_is_logged_and_trained_on(tmp_path):
    tf1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        loss = tf.exp(tf1.placeholder(tf.float32, []) * tf1.get_variable("weight", []), name="loss")
        tf1.summary.scalar("logged", loss)
        tf1.train.GradientDescentOptimizer(0.1).minimize(loss)
    (tmp_path / "train.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert [each["name"] for each in inspect(tmp_path / "train.pb")["graphs"][0]["outputs"]] == ["loss"]


def test_invalid_graph_with_custom_ops(tmp_path):
    source, ops = tmp_path / "graph.pbtxt", tmp_path / "ops.pbtxt"
    source.write_text(r'node { name: "a\033[2J" op: "Custom" input: "gone" }')
    found = inspect(source)
    assert found["graphs"][0]["unknown_ops"] == ["Custom"] and "input 'gone'" in found["faults"][0]
    assert "\033" not in graft("inspect", source).stdout

    ops.write_text(
        'op { name: "Custom" input_arg { name: "x" type: DT_INT32 } output_arg { name: "y" type: DT_INT32 } }'
    )
    (graph,) = inspect(source, "--ops", ops)["graphs"]
    assert (graph["unknown_ops"], graph["outputs"][0]["dtype"]) == ([], "int32")


def test_empty_shape_of_an_old_placeholder_is_unknown(tmp_path):
    for producer, shape in ((21, None), (22, [])):
        (tmp_path / "old.pbtxt").write_text(f"""versions {{ producer: {producer} }} node {{ name: "x" op: "Placeholder"
            attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} attr {{ key: "shape" value {{ shape {{ }} }} }} }}""")
        assert inspect(tmp_path / "old.pbtxt")["graphs"][0]["inputs"][0]["shape"] == shape
