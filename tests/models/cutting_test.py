"""--fetch and --feed cut a model down to the part between them."""

import numpy as np
import pytest
import tensorflow as tf

from tests import judge
from tests.binary import graft
from tests.models import files

X = np.random.default_rng(1).normal(size=(3, 64)).astype(np.float32)


@pytest.fixture
def graph(frozen):
    return files.read(frozen, "graphdef")


def names(optimized):
    return {node.name for node in optimized.graph.node}


def type_and_shape(node):
    assert node.op == "Placeholder" and not node.input
    return tf.as_dtype(node.attr["dtype"].type), tf.TensorShape(node.attr["shape"].shape).as_list()


@pytest.mark.parametrize("passes", ["none", "default"])
def test_fed_node_becomes_a_placeholder_of_its_name(graph, passes):
    optimized = judge.optimize(graph, fetch=["left:0"], feed=["hidden"], passes=passes)
    assert names(optimized) == {"hidden", "split/split_dim", "split", "left"}
    assert type_and_shape(optimized.node("hidden")) == (tf.float32, [None, 64])
    judge.assert_same(*(judge.run(each, ["left"], {"hidden": X}) for each in (graph, optimized.graph)))


def test_feeding_alone_keeps_the_outputs_and_drops_what_is_behind(graph):
    assert names(judge.optimize(graph, feed=["hidden:0"])) == {
        "hidden",
        "split/split_dim",
        "split",
        "left",
        "bias",
        "right",
    }


def test_one_output_of_several_is_fed_under_a_new_name(graph):
    optimized = judge.optimize(graph, fetch=["left", "right"], feed=["split:1"])
    assert "feed 'split:1' as the Placeholder 'split_1'" in optimized.summary
    assert type_and_shape(optimized.node("split_1")) == (tf.float32, [None, 32])
    feed = {"x": X, "bias": 2}
    expected = judge.run(graph, ["left", "right"], feed | {"split:1": X[:, :32]})
    judge.assert_same(expected, judge.run(optimized.graph, ["left", "right"], feed | {"split_1": X[:, :32]}))


def test_first_output_keeps_the_name_unless_another_is_needed(graph):
    assert names(judge.optimize(graph, fetch=["left"], feed=["split:0"])) == {"split", "left"}
    both = judge.optimize(graph, feed=["split", "split:1", "split:1"])
    assert names(both) == {"split", "split_1", "left", "bias", "right"}
    for fetch in ("right", "split:1"):
        optimized = judge.optimize(graph, fetch=["left", fetch], feed=["split:0"])
        assert (optimized.node("split").op, optimized.node("left").input) == ("Split", ["split_0"])


def test_a_fed_node_stays_even_if_nothing_needs_it(graph):
    assert "bias" in names(judge.optimize(graph, fetch=["left"], feed=["bias"]))
    assert "bias" not in names(judge.optimize(graph, fetch=["left"]))


def test_a_variable_is_fed_as_a_value_unless_it_is_assigned(v1_models):
    graph = files.read(v1_models / "model.meta", "metagraph").graph_def
    assert judge.optimize(graph, fetch=["hidden"], feed=["weight"]).node("weight").op == "Placeholder"
    assigned = judge.optimize(graph, fetch=["weight/Assign"], feed=["weight"])
    assert assigned.node("weight").op == "VariableV2" and "needs it as a variable" in assigned.summary


def test_feeding_does_not_break_a_signature(v1_models, tmp_path):
    summary = graft("optimize", v1_models / "saved", "-o", tmp_path / "out", "--feed=hidden,unlisted").stderr
    assert "'hidden:0' can be fed, but is not a Placeholder" in summary
    ops = {node.name: node.op for node in files.read(tmp_path / "out", "savedmodel").meta_graphs[0].graph_def.node}
    assert (ops["hidden"], ops["unlisted"]) == ("Identity", "Placeholder")


def test_a_tensor_in_a_loop_is_fed_only_to_cut_out_the_body(v1_models, tmp_path):
    source = tmp_path / "graph.pb"
    graph = files.read(v1_models / "model.meta", "metagraph").graph_def
    source.write_bytes(graph.SerializeToString())
    for tensor in ("while/Sin", "while/Enter_1", "while/Switch_1:1", "while/LoopCond"):
        result = graft("optimize", source, "-o", tmp_path / "out.pb", "--fetch=y", "--feed", tensor, status=1)
        assert "it is inside a while loop" in result.stderr

    body = judge.optimize(graph, fetch=["while/Sin"], feed=["while/Identity_1"]).graph
    assert judge.run(body, ["while/Sin"], {"while/Identity_1": [[0, 0]]})[0].tolist() == [[0, 0]]
    for tensor in ("cond/Merge", "while/Exit_1"):
        cut = judge.optimize(graph, fetch=["y"], feed=[tensor]).graph
        judge.assert_same(*(judge.run(each, ["y"], {tensor: X[:, :2]}) for each in (graph, cut)))


def test_a_layer_is_not_a_node(tmp_path):
    (tmp_path / "in.pbtxt").write_text("".join(f'node {{ name: "logits/{name}" op: "NoOp" }}' for name in "ab"))
    result = graft("optimize", tmp_path / "in.pbtxt", "-o", tmp_path / "out.pb", "--fetch=logits", status=1)
    assert "did you mean 'logits/b'?" in result.stderr


def test_output_of_an_unknown_op_takes_its_type_from_a_consumer(graph):
    next(node for node in graph.node if node.name == "hidden").op = "Custom"
    assert judge.optimize(graph, feed=["hidden"]).node("hidden").attr["dtype"].type == tf.float32.as_datatype_enum


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--fetch=rihgt", "cannot fetch 'rihgt': no node is called 'rihgt'; did you mean 'right'?"),
        ("--feed=nothing:1", "cannot feed 'nothing:1': no node is called 'nothing'"),
        ("--fetch=import/left:0", "no node is called 'import/left'; did you mean 'left'?"),
        ("--fetch=split_dim", "did you mean 'split/split_dim'?"),
        ("--fetch=split:2", "'split' has no such output; it has 2"),
        ("--feed=^split", "'split' has no such output"),
    ],
)
def test_names_that_the_graph_lacks(frozen, tmp_path, flag, message):
    assert message in graft("optimize", frozen, "-o", tmp_path / "out.pb", flag, status=1).stderr
    assert not any(tmp_path.iterdir())
