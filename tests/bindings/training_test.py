"""Training gives the same weights with Graft as without, and Graft's pipelines fit TensorFlow's distribution."""

import json
import re

import graft
import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.binary import ROOT
from tests.bindings import installed


def train(prepare=lambda dataset: dataset):
    keras.utils.set_random_seed(1)
    images = np.random.normal(size=(48, 8, 8, 3)).astype(np.float32)
    labels = np.random.randint(4, size=48)
    scale = tf.Variable(0.5)
    dataset = tf.data.Dataset.from_tensor_slices((images, labels)).shuffle(48, seed=2)
    dataset = dataset.map(lambda x, y: (x * scale, y), num_parallel_calls=2)
    dataset = dataset.map(lambda x, y: (tf.reverse(x, [1]), y), num_parallel_calls=2).batch(8).prefetch(1)

    layers = keras.layers
    hidden = [layers.Conv2D(4, 3), layers.BatchNormalization(), layers.ReLU(), layers.MaxPool2D(), layers.Dropout(0.2)]
    model = keras.Sequential([keras.Input((8, 8, 3)), *hidden, layers.Flatten(), layers.Dense(4)])
    initial = model.get_weights()
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), jit_compile=False)
    doubling = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: scale.assign(scale * 2))
    model.fit(prepare(dataset), epochs=3, verbose=0, callbacks=[doubling])
    assert not np.array_equal(initial[0], model.get_weights()[0])
    return [weight.tobytes() for weight in model.get_weights()]


@pytest.fixture(scope="module")
def expected():
    yield train()
    tf.random.set_seed(None)


def test_with_an_optimized_dataset(expected):
    reports = []
    assert train(lambda dataset: graft.optimize_dataset(dataset, on_report=reports.append)) == expected
    assert reports[0].nodes_after < reports[0].nodes_before


def test_with_the_plugin(expected, plugin, capfd):
    plugin(verbose=True)
    assert train() == expected
    log = capfd.readouterr().err
    assert "left as it was" not in log
    assert any(int(after) < int(before) > 100 for before, after in re.findall(r"(\d+) nodes before, (\d+) after", log))


def test_a_service_with_two_workers_feeds_two_replicas():
    script = f"""
import json, runpy
weight, seen = runpy.run_path({str(ROOT / "examples/python/distribute.py")!r})["main"](epochs=2)
lists = [[[batch[key].numpy().tolist() for key in ("index", "x")] for batch in replica] for replica in seen]
print(json.dumps([weight, lists]))
"""
    *summary, last = installed.run_with_tensorflow(script).stdout.splitlines()
    weight, replicas = json.loads(last)
    assert re.search(r"Hoist\w+", "\n".join(summary)) and "DivideBatchSize" in "\n".join(summary)
    assert weight == pytest.approx(3.0, abs=0.01)

    batches = [batch for replica in replicas for batch in replica]
    assert len(replicas) == 2 and max(len(indices) for indices, _ in batches) == 8
    assert all(sum(len(indices) for indices, _ in replica) > 200 for replica in replicas)
    # Each example comes once in each epoch, with noise of its own whichever worker made it.
    assert sorted(index for indices, _ in batches for index in indices) == sorted([*range(256)] * 2)
    noise = [round(x - index / 256, 6) for batch in batches for index, x in zip(*batch, strict=True)]
    assert len(set(noise)) > 500
