"""A SavedModel with an input pipeline inside loads, runs and saves again after the tf.data passes."""

import pytest
import tensorflow as tf

from tests import judge
from tests.binary import graft
from tests.models import files


class Reader(tf.Module):
    def __init__(self):
        self.factor = tf.constant(3, tf.int64)

    @tf.function(input_signature=[tf.TensorSpec([], tf.int64)])
    def digest(self, offset):
        numbers = tf.data.Dataset.range(20).map(lambda x: x * self.factor).map(lambda x: x + offset)
        numbers = numbers.filter(lambda x: x > 4).filter(lambda x: x % 2 == 0).skip(0)
        numbers = numbers.shuffle(1).map(lambda x: x + tf.random.uniform([], 1, 2, tf.int64, seed=1))
        total = tf.constant(0, tf.int64)
        for batch in numbers.map(lambda x: x * x, num_parallel_calls=2).batch(4).map(lambda x: x + 1):
            for x in batch:
                total = total * 3 + x
        return total


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    tf.saved_model.save(Reader(), str(folder))
    return folder


@pytest.mark.parametrize(
    "passes", ["default", "hoist_random:reseed=true,parallelize_maps,fuse_sequential_maps,default"]
)
def test_pipeline_in_a_saved_model(reader, passes, tmp_path):
    output = tmp_path / "out"
    graft("optimize", reader, "-o", output, "--passes", passes)
    before, after = (files.read(path, "savedmodel").meta_graphs[0].graph_def for path in (reader, output))
    assert judge.count_ops(after, "FilterDataset") < judge.count_ops(before, "FilterDataset")

    tf.saved_model.save(tf.saved_model.load(str(output)), str(tmp_path / "again"))
    for folder in (output, tmp_path / "again"):
        assert tf.saved_model.load(str(folder)).digest(5).numpy() == Reader().digest(5).numpy()
