"""Arguments of a type that is near the right one."""

import graft
import numpy as np
import pytest
import tensorflow as tf


@pytest.fixture
def graph():
    with tf.Graph().as_default() as made:
        x = tf.compat.v1.placeholder(tf.float32, [2], name="x")
        tf.add(tf.sin(x), tf.sin(x), name="y")
    return made


def test_an_array_of_names_is_a_list_and_none_is_the_default(graph):
    expected = graft.optimize(graph.as_graph_def(), fetch=["x", "y"])
    assert len(expected.node) == 3
    assert graft.optimize(graph.as_graph_def(), fetch=np.array(["x", "y"]), passes=None, rules=None) == expected


def test_a_tensor_or_an_op_is_not_a_name(graph):
    y = graph.get_tensor_by_name("y:0")
    for fetch in (y, [y], y.op):
        with pytest.raises(TypeError, match=r"pass its \.name"):
            graft.optimize(graph.as_graph_def(), fetch=fetch)
    for fetch in (3, np.zeros(2), np.array(1)):
        with pytest.raises(TypeError, match="expected a name or a path"):
            graft.optimize(graph.as_graph_def(), fetch=fetch)


def test_what_is_not_a_graph_def_is_pointed_to_its_function(graph):
    model = tf.keras.Sequential()
    for given, advice in [(graph, "as_graph_def"), (model, "optimize_function"), (tf.data.Dataset.range(1), "dataset")]:
        with pytest.raises(TypeError, match=advice):
            graft.optimize(given)
