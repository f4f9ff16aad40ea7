"""An optimized model gives the gradients that the original does, once TensorFlow has loaded it."""

import re

import numpy as np
import pytest
import tensorflow as tf

from tests import judge
from tests.binary import graft
from tests.models import files

tf1 = tf.compat.v1
X = np.float32([[1, -2, 0], [0.25, 1.5, 0.5]])


def loop(body, *values):
    return tf.while_loop(lambda i, *_: i < 3, lambda i, *state: (i + 1, *body(*state)), (0, *values))[1:]


def constant_cond(x, weight):
    return tf.cond(tf.constant(1) < 2, lambda: tf.nn.softplus(x) * weight, lambda: x)


def captures_inner_values(x, weight):
    @tf.custom_gradient
    def reverse(y):
        scale, shape, square = tf.constant(2.0) * 3.0, tf.shape(y), y * y * 1.0
        return tf.identity(y), lambda gradient: -tf.reshape(gradient, shape) * scale * square

    return reverse(x * weight) + reverse(x * weight)


MODELS = {
    # TensorFlow takes an argument that a loop's body returns, in any place, for one that never changes.
    "loop_that_shifts": lambda x, weight: loop(lambda a, b: (b, a * b * weight), x + 1, x + 2),
    "loop_that_swaps": lambda x, weight: loop(lambda a, b, c: (b * 1.0, a, c * a), x * weight, x + 2, x + 3),
    "loop_with_an_invariant": lambda x, weight: loop(lambda a, b: (a * 1.0, a * b * weight), x + 1, x + 2),
    "loop_with_equal_results": lambda x, weight: loop(lambda a, b: (a * b * weight, a * b * weight), x, x + 1),
    "constant_cond": constant_cond,
    "constant_cond_in_a_loop": lambda x, weight: loop(lambda y: (constant_cond(y, weight),), x),
    "results_that_are_arguments": lambda x, weight: (x, x * 1.0, x * weight, x * weight),
}


def loss_of(model, x, weight):
    # Loops get a value, as TensorFlow cannot differentiate a loaded one that reads a variable.
    return tf.add_n([tf.reduce_sum(tf.square(y)) for y in tf.nest.flatten(model(x, weight * 0.5))], name="loss")


def save(model, folder):
    module = tf.Module()
    module.weight = tf.Variable([1.5, 2.0, 3.0])
    signature = [tf.TensorSpec([2, 3])]
    module.loss = tf.function(lambda x: loss_of(model, x, module.weight), input_signature=signature, autograph=False)
    tf.saved_model.save(module, str(folder), options=tf.saved_model.SaveOptions(experimental_custom_gradients=True))


@pytest.mark.parametrize("model", [*MODELS.values(), captures_inner_values], ids=[*MODELS, "custom_gradient"])
def test_saved_model(model, tmp_path):
    def gradients(folder):
        loaded, x = tf.saved_model.load(str(folder)), tf.constant(X)
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = loaded.loss(x)
        return [gradient.numpy() for gradient in tape.gradient(loss, [x, loaded.weight])]

    save(model, tmp_path / "in")
    graft("optimize", tmp_path / "in", "-o", tmp_path / "out")
    judge.assert_same(gradients(tmp_path / "in"), gradients(tmp_path / "out"), tolerance=1e-5)


def test_what_a_custom_gradient_captures_is_optimized_too(tmp_path):
    def count_products(folder):
        library = files.read(folder, "savedmodel").meta_graphs[0].graph_def.library
        (forward,) = (each for each in library.function if any(node.op == "IdentityN" for node in each.node_def))
        return sum(node.op == "Mul" for node in forward.node_def)

    save(captures_inner_values, tmp_path / "in")
    graft("optimize", tmp_path / "in", "-o", tmp_path / "out")
    assert count_products(tmp_path / "out") == 3  # Half the weight, x times that, and its square.


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_checkpoint(model, tmp_path):
    def gradients(meta):
        with tf.Graph().as_default() as graph, tf1.Session() as session:
            tf1.train.import_meta_graph(str(meta))
            sources = [graph.get_tensor_by_name("x:0"), *tf1.trainable_variables()]
            wanted = tf.gradients(graph.get_tensor_by_name("loss:0"), sources)
            session.run(tf1.global_variables_initializer())
            return session.run(wanted, {"x:0": X})

    with tf.Graph().as_default():
        x = tf1.placeholder(tf.float32, [2, 3], name="x")
        loss_of(model, x, tf1.get_variable("weight", initializer=[1.5, 2.0, 3.0]))
        tf1.train.export_meta_graph(str(tmp_path / "in.meta"))
    graft("optimize", tmp_path / "in.meta", "-o", tmp_path / "out.meta")
    # A process cannot differentiate two different loop bodies of one name.
    renamed = re.sub(rb"while_(body|cond)_\d+", lambda name: name[0].upper(), (tmp_path / "out.meta").read_bytes())
    (tmp_path / "out.meta").write_bytes(renamed)
    judge.assert_same(gradients(tmp_path / "in.meta"), gradients(tmp_path / "out.meta"), tolerance=1e-5)
