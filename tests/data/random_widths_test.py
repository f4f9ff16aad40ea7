"""A share is as wide as its batch, whatever the examples come from and pass through. GRAFT_PIPELINES sets how many."""

import os
import random

import pytest
import tensorflow as tf

from tests.data.pipelines import Dataset, check_rebatch

SEEDS = range(int(os.environ.get("GRAFT_PIPELINES", "40")))

# How an example is made of a vector, and the spec that a generator declares for it.
SORTS = {
    "sparse": (tf.sparse.from_dense, tf.SparseTensorSpec([None], tf.int64)),
    "ragged": (lambda row: tf.RaggedTensor.from_row_starts(row, [0]), tf.RaggedTensorSpec([None, None], tf.int64)),
    "dense": (lambda row: row, tf.TensorSpec([None], tf.int64)),
    "unranked": (lambda row: row, tf.TensorSpec(None, tf.int64)),
}


def source(rng, sort):
    make, spec = SORTS[sort]
    widths = [rng.randint(1, 6) for _ in range(rng.randint(1, 5))]

    def example(width):
        return make(tf.range(1, width + 1, dtype=tf.int64))

    choices = [
        lambda: Dataset.from_generator(lambda: map(example, widths), output_signature=spec),
        lambda: Dataset.from_tensor_slices(widths).map(example),
        lambda: Dataset.from_tensors(example(widths[0])).repeat(3),
        lambda: Dataset.from_tensor_slices(widths).flat_map(lambda width: Dataset.from_tensors(example(width))),
    ]
    return rng.choice(choices)()


def examples(rng, sort, depth):
    if depth == 0:
        return source(rng, sort)
    first = examples(rng, sort, depth - 1)
    choices = [
        lambda: first.concatenate(examples(rng, sort, depth - 1)),
        lambda: Dataset.choose_from_datasets([first, source(rng, sort)], Dataset.range(2).repeat(6), False),
        lambda: first.shuffle(4, seed=1, reshuffle_each_iteration=False),
        lambda: first.batch(1).unbatch(),
        lambda: first.map(lambda x: x),
        lambda: first.window(2).flat_map(lambda window: window),
        lambda: first.repeat(2),
    ]
    return rng.choices(choices, [5, 1, 1, 1, 1, 1, 1])[0]()


@pytest.mark.parametrize("seed", SEEDS)
def test_shares_keep_the_width_of_their_batch(seed):
    rng = random.Random(seed)
    sort = rng.choice(list(SORTS))

    def batches():
        dataset, drop = examples(rng, sort, rng.randint(1, 2)), rng.random() < 0.3
        return dataset.batch(4, drop) if sort in ("sparse", "ragged") else dataset.padded_batch(4, [None], None, drop)

    dataset = batches().concatenate(batches()) if rng.random() < 0.3 else batches()
    check_rebatch(dataset, 4, 2, passes=rng.choice(["rebatch", "default,rebatch"]))
