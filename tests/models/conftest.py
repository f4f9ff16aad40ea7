"""Small models of each kind, made by TensorFlow. Tests must not change them."""

import numpy as np
import pytest
import tensorflow as tf

tf1 = tf.compat.v1


class Trainable(tf.Module):
    """Uses each way in which an object graph reaches into its GraphDef."""

    def __init__(self, vocabulary):
        self.weight = tf.Variable([1.0, 2.0])
        # Large enough to be captured, and so saved as constants of the top level.
        self.offset = tf.fill([100, 2], 0.05)
        self.same_offset = tf.fill([100, 2], 0.05)
        self.asset = tf.saved_model.Asset(vocabulary)
        lines = tf.lookup.TextFileInitializer(self.asset, tf.string, -2, tf.int64, -1)
        self.table = tf.lookup.StaticHashTable(lines, -1)

    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def predict(self, x):
        @tf.custom_gradient
        def steep(y):
            return tf.identity(y), lambda gradient: 10.0 * gradient

        y = steep(x * self.weight) + (tf.tanh(x) + tf.tanh(x)) + tf.reduce_sum(self.offset * self.same_offset)
        y += tf.stop_gradient(self.weight * 3.0)
        for _ in tf.range(2):
            y = tf.cond(tf.reduce_sum(y) > 0, lambda y=y: y * 0.5, lambda y=y: -y)
        return {"y": y}

    @tf.function(input_signature=[tf.RaggedTensorSpec([None, None], tf.string)])
    def look_up(self, words):
        return self.table.lookup(words)


@pytest.fixture(scope="session")
def saved_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved_model")
    (folder / "words.txt").write_text("graft\nstock\n")
    model = Trainable(str(folder / "words.txt"))
    tf.saved_model.save(model, str(folder / "model"), signatures=model.predict)
    (folder / "model/assets.extra").mkdir()
    (folder / "model/assets.extra/.hidden").write_text("extra")
    (folder / "model/NOTES").write_text("notes")
    return folder / "model"


def build_v1_graph():
    x = tf1.placeholder(tf.float32, [None, 2], name="x")
    weight = tf1.get_variable("weight", initializer=np.float32([1, 2]), use_resource=False)
    hidden = tf.identity(tf.tanh(x * weight) + tf.tanh(x * weight), name="hidden")
    scale = tf.constant(2.0, name="scale")
    scaled = tf.multiply(hidden, scale + 1.0, name="scaled")
    branch = tf.cond(tf.reduce_sum(scaled) > 0, lambda: scaled * (tf.constant(2.0) + 1.0), lambda: -scaled)
    _, y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.sin(y) + tf.sin(y)), [0, branch])
    y = tf.identity(y, name="y")
    tf.reduce_sum(tf.square(y), name="loss")
    queue = tf.queue.FIFOQueue(2, [tf.float32], name="queue")
    tf1.train.add_queue_runner(tf1.train.QueueRunner(queue, [queue.enqueue([1.0])]))
    tf1.add_to_collection("inputs", scale)
    tf1.add_to_collection("settings", '{"probe": "probe:0"}')
    tf.negative(tf.exp(hidden, name="probe"), name="unlisted")
    return x, y


@pytest.fixture(scope="session")
def v1_models(tmp_path_factory):
    """A folder with a checkpoint, `model.meta`, and a SavedModel, `saved`, that has two tag sets."""
    folder = tmp_path_factory.mktemp("v1")
    tf1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), tf1.Session() as session:
            x, y = build_v1_graph()
            session.run(tf1.global_variables_initializer())
            session.run(tf1.global_variables()[0].assign([3.0, -1.0]))
            tf1.train.Saver().save(session, str(folder / "model"))
            builder = tf1.saved_model.Builder(str(folder / "saved"))
            signatures = {"serving_default": tf1.saved_model.predict_signature_def({"x": x}, {"y": y})}
            builder.add_meta_graph_and_variables(session, ["serve"], signatures)
            tf.square(y, name="only_in_eval")
            builder.add_meta_graph(["eval", "gpu"], signatures)
            builder.save()
    finally:
        tf1.enable_control_flow_v2()
    return folder


@pytest.fixture(scope="session")
def frozen(tmp_path_factory):
    path = tmp_path_factory.mktemp("frozen") / "frozen.pb"
    with tf.Graph().as_default() as graph:
        x = tf1.placeholder(tf.float32, [None, 64], name="x")
        weights = tf.constant(np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32), name="weights")
        hidden = tf.nn.relu(x @ weights + x @ weights, name="hidden")
        left, right = tf.split(hidden, 2, axis=1, name="split")
        tf.negative(left, name="left")
        with tf.device("/cpu:0"):
            tf.add(right, tf1.placeholder(tf.float32, [], name="bias"), name="right")
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path
