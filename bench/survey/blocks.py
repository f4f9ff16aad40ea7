"""Pieces of models as TensorFlow itself writes them, for `Builder.tile` to repeat."""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
WIDTH = 16


def _block(build: Callable[[], None]) -> Callable[[], tf.compat.v1.GraphDef]:
    @functools.cache
    def graph_def() -> tf.compat.v1.GraphDef:
        with tf.Graph().as_default() as graph:
            build()
        return graph.as_graph_def()

    return graph_def


def _input(name: str, *shape: int | None) -> tf.Tensor:
    return v1.placeholder(tf.float32, shape, name=f"in/{name}")


def _output(name: str, tensor: tf.Tensor) -> None:
    tf.identity(tensor, name=f"out/{name}")


def _random(*shape: int) -> np.ndarray:
    return np.random.default_rng(len(v1.get_default_graph().get_operations())).uniform(0.5, 1, shape).astype("f4")


@_block
def transformer_layer() -> None:
    """With its gradients and Adam, for a batch and a length that only the run knows."""

    def variable(*shape: int) -> tf.Variable:
        return tf.Variable(functools.partial(tf.random.normal, shape))

    def dense(x: tf.Tensor, width: int) -> tf.Tensor:
        return tf.nn.bias_add(tf.tensordot(x, variable(x.shape[-1], width), 1), variable(width))

    def heads(x: tf.Tensor) -> tf.Tensor:
        return tf.transpose(tf.reshape(x, [tf.shape(x)[0], -1, 4, WIDTH // 4]), [0, 2, 1, 3])

    def normalized(x: tf.Tensor) -> tf.Tensor:
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        return tf.nn.batch_normalization(x, mean, variance, variable(WIDTH), variable(WIDTH), 1e-6)

    x = _input("x", None, None, WIDTH)
    query, key, value = (heads(dense(x, WIDTH)) for _ in range(3))
    attended = tf.nn.dropout(tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * 0.5), 0.1) @ value
    merged = tf.reshape(tf.transpose(attended, [0, 2, 1, 3]), [tf.shape(x)[0], -1, WIDTH])
    x = normalized(x + dense(merged, WIDTH))
    x = normalized(x + dense(tf.nn.gelu(dense(x, 4 * WIDTH)), WIDTH))
    _output("x", x)
    v1.train.AdamOptimizer().minimize(tf.reduce_mean(tf.square(x)))


@_block
def lstm_step() -> None:
    """Frozen, with weights that all steps share."""
    with tf.name_scope("shared"):
        sequence = v1.placeholder(tf.float32, [None, None, WIDTH])
        kernel, bias = (tf.identity(_random(*shape)) for shape in ((2 * WIDTH, 4 * WIDTH), (4 * WIDTH,)))
    time = v1.placeholder(tf.int32, [], name="in/time")
    hidden, cell = _input("hidden", None, WIDTH), _input("cell", None, WIDTH)
    gates = tf.nn.bias_add(tf.concat([sequence[:, time], hidden], 1) @ kernel, bias)
    keep, new, forget, show = tf.split(gates, 4, axis=1)
    cell = cell * tf.sigmoid(forget + 1.0) + tf.sigmoid(keep) * tf.tanh(new)
    _output("time", time + 1)
    _output("cell", cell)
    _output("hidden", tf.reshape(tf.tanh(cell) * tf.sigmoid(show), tf.shape(hidden)))


@_block
def residual_unit() -> None:
    """Frozen, with a batch norm to fold."""
    x = _input("x", None, 14, 14, 4)
    y = tf.nn.conv2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), tf.identity(_random(3, 3, 4, 4)), 1, "VALID")
    y = v1.nn.fused_batch_norm(y, *(tf.identity(_random(4)) for _ in range(4)), is_training=False)[0]
    _output("x", tf.nn.relu(x + y))


def _loop_and_branch() -> None:
    def body(step: tf.Tensor, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        x = tf.cond(tf.reduce_sum(x) > 0, lambda: tf.tanh(x) * 1.0, lambda: tf.negative(tf.negative(x)))
        return step + 1, tf.reshape(x, tf.shape(x)) + (tf.constant(2.0) * 3.0)

    x = tf.while_loop(lambda step, _: step < 10, body, (0, _input("x", None, WIDTH)))[1]
    _output("x", tf.cond(tf.constant(False), lambda: tf.nn.dropout(x, 0.5), lambda: x))


v2_control_flow = _block(_loop_and_branch)


@_block
def v1_control_flow() -> None:
    v1.disable_control_flow_v2()
    try:
        _loop_and_branch()
    finally:
        v1.enable_control_flow_v2()


@functools.cache
def input_pipeline() -> tf.compat.v1.GraphDef:
    dataset = tf.data.Dataset.range(100).skip(0).map(lambda x: tf.cast(x, tf.float32), num_parallel_calls=2)
    dataset = dataset.map(lambda x: x + tf.random.uniform([]))
    dataset = dataset.filter(lambda x: x > 1)
    dataset = dataset.filter(lambda x: x < 90)
    dataset = dataset.map(tf.square, num_parallel_calls=2).batch(4).prefetch(1).prefetch(2)
    return v1.GraphDef.FromString(dataset._as_serialized_graph().numpy())
