"""Writes pipelines as TensorFlow 1.14 serializes them. Each graph has the nodes `init` and `next`.

Usage: $(tools/environment tensorflow1)/bin/python tests/data/tensorflow1/make_graphs.py
"""

from pathlib import Path

import tensorflow as tf

Old, New = tf.data.Dataset, tf.compat.v2.data.Dataset


def triangle(x):
    """Has a V1 loop and a V1 branch."""
    total = tf.while_loop(lambda i, _: i < x, lambda i, s: (i + 1, s + i), (x * 0, x * 0))[1]
    return tf.cond(total > 20, lambda: total - 20, lambda: total)


def cleanup():
    dataset = Old.range(20).take(-1).skip(1).skip(2).repeat(1).prefetch(0).map(lambda x: x)
    return dataset.filter(lambda x: x > 3).filter(lambda x: x < 11).map(triangle).map(triangle, 2)


def noise(x):
    return tf.stack(
        [tf.random.uniform([]), tf.cond(x > 2, lambda: tf.random.normal([]), lambda: tf.random.uniform([]))]
    )


PIPELINES = {
    "cleanup": cleanup,
    "map_and_batch": lambda: New.range(10).map(lambda x: x * x, 2).batch(4),
    "unseeded": lambda: Old.range(6).map(noise).repeat(2),
    "seeded": lambda: Old.range(6).map(lambda x: tf.random.uniform([2], seed=1)),
    "divisible": lambda: (
        Old.range(10).apply(tf.data.experimental.map_and_batch(tf.square, 4, drop_remainder=True)).map(tf.negative)
    ),
    "indivisible": lambda: Old.range(10).batch(4, drop_remainder=True).take(2),
}


def main():
    for name, make in PIPELINES.items():
        with tf.Graph().as_default() as graph:
            if name in ("indivisible", "seeded"):
                iterator = tf.data.make_one_shot_iterator(make())
                tf.no_op(name="init")
            else:
                iterator = tf.data.make_initializable_iterator(make())
                tf.group(iterator.initializer, name="init")
            tf.identity(iterator.get_next(), name="next")
        Path(__file__).with_name(name + ".pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
