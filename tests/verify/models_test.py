"""`graft verify A B`."""

import numpy as np
import tensorflow as tf

from tests import judge
from tests.binary import graft


def write(path, graph):
    path.write_bytes(graph.SerializeToString())
    return path


def frozen(path, define):
    with tf.Graph().as_default() as graph:
        define(tf.compat.v1.placeholder(tf.float32, [None, 8], name="x"))
    return write(path, graph.as_graph_def())


def test_only_a_wrong_output_is_reported(tmp_path):
    # TensorFlow's own optimizers would drop the sum, and hide that it turns -0 into 0.
    first = frozen(tmp_path / "a.pb", lambda x: [tf.abs(x, name="same"), tf.negative(x + 0, name="signs")])
    second = frozen(tmp_path / "b.pb", lambda x: [tf.abs(x, name="same"), tf.negative(x, name="signs")])
    output = graft("verify", first, second, status=1).stdout
    assert "ok same:0" in output and "WRONG signs:0" in output
    graft("verify", first, second, "--approximate")


def test_a_model_that_was_cut(tmp_path):
    first = frozen(tmp_path / "a.pb", lambda x: tf.abs(tf.split(x, 2, 1, name="split")[1] * 1, name="y"))
    flags = ["--fetch=y", "--feed=split:1"]
    graft("optimize", first, "-o", tmp_path / "b.pbtxt.gz", *flags)
    np.savez(tmp_path / "inputs.npz", **{"split:1": np.ones([3, 4], np.float32)})
    assert (
        "ok y: 1 run"
        in graft("verify", first, tmp_path / "b.pbtxt.gz", *flags, "--inputs", tmp_path / "inputs.npz").stdout
    )


def test_saved_models_run_with_their_own_variables(tmp_path):
    model = tf.Module()
    model.w = tf.Variable(np.ones([3, 2], np.float32))
    serve = tf.function(lambda x: {"y": x @ model.w * 1}, input_signature=[tf.TensorSpec([None, 3])])
    tf.saved_model.save(model, str(tmp_path / "a"), serve)
    model.w.assign_add(tf.ones([3, 2]))
    tf.saved_model.save(model, str(tmp_path / "retrained"), serve)
    graft("optimize", tmp_path / "a", "-o", tmp_path / "b")
    assert "ok serving_default: y" in graft("verify", tmp_path / "a", tmp_path / "b").stdout
    assert "WRONG serving_default: y" in graft("verify", tmp_path / "a", tmp_path / "retrained", status=1).stdout


def test_datasets(tmp_path):
    numbers = (
        tf.data.Dataset.range(9).shuffle(4, seed=1).map(lambda i: tf.cast(i, tf.float32) * -0.0, num_parallel_calls=2)
    )
    first = write(tmp_path / "a.pb", judge.dataset_graph(numbers.map(lambda x: -(x + 0)).batch(2)))
    other = write(tmp_path / "other.pb", judge.dataset_graph(numbers.map(lambda x: -x).batch(2)))
    graft("optimize", first, "-o", tmp_path / "b.pb")
    assert "5 elements" in graft("verify", first, tmp_path / "b.pb").stdout
    assert "at element 0, the values differ" in graft("verify", first, other, status=1).stdout


def test_examples_are_made_up_for_a_parser(tmp_path):
    with tf.Graph().as_default() as graph:
        features = {"x": tf.io.FixedLenFeature([2], tf.float32), "word": tf.io.FixedLenFeature([], tf.string)}
        tf.abs(tf.io.parse_example(tf.compat.v1.placeholder(tf.string, [None]), features)["x"], name="y")
    path = write(tmp_path / "a.pb", graph.as_graph_def())
    assert "ok y: 4 runs" in graft("verify", path, path, "--fetch=y").stdout
