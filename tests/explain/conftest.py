import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from tests import judge


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def real_graphs():
    """What Keras and tf.data really write, by name."""
    keras.utils.set_random_seed(0)
    layers = keras.layers
    image = keras.Input((8, 8, 3))
    features = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(4, 3, padding="same")(image)))
    features = layers.Concatenate()([layers.DepthwiseConv2D(3, padding="same", activation="gelu")(features), features])
    features = layers.LayerNormalization()(layers.Reshape((16, 8))(layers.MaxPooling2D()(features)))
    model = keras.Model(image, layers.Dense(2)(layers.GRU(3)(features)))
    for weight in model.weights:
        weight.assign(np.random.default_rng(len(weight.path)).uniform(0.5, 1.5, weight.shape))

    def gradients(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(x, training=True) ** 2)
        return tape.gradient(loss, model.trainable_weights)

    def trace(function):
        return tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec([2, 8, 8, 3], name="x"))

    dataset = tf.data.Dataset.range(12).map(lambda i: i + 1).map(lambda j: j * 2).filter(lambda k: k > 2)
    dataset = dataset.map(lambda i: tf.random.uniform([], seed=1) + tf.cast(i, tf.float32), num_parallel_calls=2)
    return {
        "frozen": convert_variables_to_constants_v2(trace(model)).graph.as_graph_def(),
        "train": trace(gradients).graph.as_graph_def(),
        "dataset": judge.dataset_graph(dataset.batch(4).take(-1)),
    }
