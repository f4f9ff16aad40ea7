"""`rebatch` keeps its contract, and divides the batch size in place where it may."""

import numpy as np
import pytest
import tensorflow as tf

from tests import judge
from tests.binary import graft
from tests.data.pipelines import (
    NUMBERS,
    Dataset,
    assert_shares,
    check_rebatch,
    declared_shapes,
    drain,
    fails_at,
    values,
)

v1 = tf.compat.v1


def batches(count=10, size=4, drop=False):
    return Dataset.range(count).batch(size, drop)


def of_unknown_length(count):
    return Dataset.range(count).filter(lambda x: x >= 0)


def noisy(count):
    return Dataset.range(count).map(lambda _: tf.random.uniform([], seed=1))


def growing():
    return Dataset.range(1, 7).map(tf.range)


def structured(x):
    return {"text": tf.strings.as_string(x), "ragged": tf.ragged.range(tf.stack([x, 2])), "pair": (x, [x, -x])}


def sparse(x):
    return tf.SparseTensor([[x]], [x + 1], [x + 1])


def images(x):
    pictures = tf.image.resize(tf.cast(tf.reshape(x, [-1, 2, 2, 3]), tf.float32) / 4 - [1.0, 2, 3], [4, 4])
    return tf.transpose(pictures[:, 1:, ::-1], [0, 3, 1, 2]), tf.one_hot(tf.reduce_max(x, 1) % 3, 3)[..., 1]


# Each has batches of 4, for 2 workers.
IN_PLACE = {
    "batch": batches,
    "empty": lambda: batches(0),
    "parallel batch": lambda: Dataset.range(10).batch(4, num_parallel_calls=2),
    "map and batch": lambda: Dataset.range(10).apply(tf.data.experimental.map_and_batch(lambda x: x * x, 4)),
    "batch of batches": lambda: batches(24, 3).batch(4),
    "dropping": lambda: batches(drop=True).repeat(2),
    "dropping nothing": lambda: batches(8, drop=True).map(lambda x: x + 1),
    "dropping, of unknown length": lambda: of_unknown_length(11).batch(4, True).map(lambda x: x * 2).prefetch(1),
    "prefetch and repeat": lambda: batches(5).prefetch(2).repeat(3).with_options(tf.data.Options()),
    "elementwise": lambda: batches().map(lambda x: tf.where(x > NUMBERS[3], tf.gather(NUMBERS, x * x), -x), 2),
    "elementwise in a call": lambda: batches().map(tf.function(lambda x: tf.strings.as_string(x + 1))),
    "images": lambda: Dataset.range(120).batch(12, True).batch(4).map(images),
    "concatenate": lambda: batches(5).concatenate(batches(7).map(lambda x: -x)),
    "concatenate with itself": lambda: (lambda d: d.concatenate(d))(batches(5)),
    "flat_map": lambda: Dataset.range(9).flat_map(lambda n: Dataset.range(n).batch(4)),
    "windows": lambda: Dataset.range(11).window(5).flat_map(lambda window: window.batch(4, True)),
    "fixed padding": lambda: growing().padded_batch(4, [8]),
    "fixed padding, dropping": lambda: growing().padded_batch(4, [8], drop_remainder=True),
    "zip of equal lengths": lambda: Dataset.zip(batches(), batches().map(lambda x: -x)),
    "zip of full batches": lambda: Dataset.zip(batches(10, drop=True), batches(8)),
    "structured": lambda: Dataset.range(10).map(structured).batch(4).map(lambda d: {**d, "ragged": d["ragged"] * 2}),
    "cache": lambda: batches().cache().repeat(2),
    "failing": lambda: Dataset.range(10).map(fails_at(6)).batch(4),
}

# With the op that is in the way.
AT_THE_END = {
    "mean": ("MapDataset", lambda: batches(8).map(lambda x: x - tf.reduce_mean(x))),
    "reshape": ("MapDataset", lambda: batches(8).map(lambda x: tf.reshape(x, [4]))),
    "reverse": ("MapDataset", lambda: batches().map(lambda x: x[::-1])),
    "a vector for the rows": ("MapDataset", lambda: batches(8, drop=True).map(lambda x: x + [1, 2, 3, 4])),
    "a row against a column": ("MapDataset", lambda: batches(8).map(lambda x: x[:, None] * x)),
    "the batch's length": ("MapDataset", lambda: batches().map(lambda x: x + tf.size(x, tf.int64))),
    "random": ("MapDataset", lambda: batches().map(lambda x: x + tf.random.uniform([], 0, 99, tf.int64, seed=1))),
    "take": ("TakeDataset", lambda: batches(8).take(1)),
    "a cache of random values": ("CacheDatasetV2", lambda: noisy(8).batch(4).cache().repeat(2)),
    "skip": ("SkipDataset", lambda: batches().skip(1).prefetch(1)),
    "shuffle": ("ShuffleDatasetV3", lambda: batches().shuffle(3, seed=1)),
    "filter": ("FilterDataset", lambda: batches().filter(lambda x: x[0] != 4)),
    "shard": ("ShardDataset", lambda: batches().shard(2, 0)),
    "ignore_errors": ("IgnoreErrorsDataset", lambda: Dataset.range(10).map(fails_at(3)).batch(4).ignore_errors()),
    "padding": ("PaddedBatchDatasetV2", lambda: growing().padded_batch(4)),
    "zip": ("ZipDataset", lambda: Dataset.zip(of_unknown_length(10).batch(4), batches())),
    "zip that reads past an end": ("ZipDataset", lambda: Dataset.zip(noisy(12).batch(4), batches(4)).repeat(3)),
    "zip of shared state": ("ZipDataset", lambda: (lambda d: Dataset.zip(d, d))(noisy(8).batch(4))),
    "interleave": ("InterleaveDataset", lambda: Dataset.range(5, 9).interleave(lambda n: Dataset.range(n).batch(4), 2)),
    "a size that is not constant": ("BatchDatasetV2", lambda: Dataset.range(4, 5).flat_map(lambda n: batches(10, n))),
    "buckets": ("GroupByWindowDataset", lambda: growing().bucket_by_sequence_length(tf.size, [3], [4, 4])),
    "sparse": ("BatchDatasetV2", lambda: Dataset.range(10).map(sparse).batch(4)),
    "sparse from a map": ("MapDataset", lambda: batches().map(lambda x: tf.sparse.from_dense(x % 3))),
    "ragged": ("TakeDataset", lambda: Dataset.range(10).map(structured).batch(4).take(9)),
    "ragged from a map": ("MapDataset", lambda: batches().map(lambda x: (tf.ragged.range(x), x))),
    "empty batches": ("MapDataset", lambda: batches().map(lambda x: x[x > 4])),
    "no batch stage": ("TensorSliceDataset", lambda: Dataset.from_tensor_slices(np.arange(8).reshape(2, 4))),
}


def fail(graph, tmp_path, passes="rebatch:num_workers=2", status=1):
    (tmp_path / "in.pb").write_bytes(graph.SerializeToString())
    result = graft("optimize", tmp_path / "in.pb", "-o", tmp_path / "out.pb", "--passes", passes, status=status)
    assert not (tmp_path / "out.pb").exists()
    return result.stderr


@pytest.mark.parametrize("name", IN_PLACE)
def test_the_size_is_divided_in_place(name):
    optimized = check_rebatch(IN_PLACE[name](), 4, 2, options=":use_fallback=false")
    assert (optimized.fired("DivideBatchSize"), optimized.fired("SplitBatches")) == (1, 0)


@pytest.mark.parametrize("make", [batches, lambda: growing().padded_batch(4, [8])])
def test_the_batch_ops_of_tensorflow_1(make):
    dataset = make()
    graph, spec = judge.dataset_graph(dataset), dataset.element_spec
    (batch,) = (node for node in graph.node if "Batch" in node.op)
    batch.op = batch.op.removesuffix("V2")
    del batch.input[-1], batch.attr["parallel_copy"]
    optimized = judge.optimize(graph, passes="rebatch:num_workers=2:use_fallback=false")
    assert_shares(values(judge.dataset_graph(dataset), spec), values(optimized.graph, spec), 4, 2)


@pytest.mark.parametrize("name", AT_THE_END)
def test_batches_are_split_at_the_end(name, tmp_path):
    op, make = AT_THE_END[name]
    dataset = make()
    assert check_rebatch(dataset, 4, 2).fired("SplitBatches") == 1
    assert f"({op})" in fail(judge.dataset_graph(dataset), tmp_path, "rebatch:num_workers=2:use_fallback=false")


@pytest.mark.parametrize(
    "size, workers, shape", [(5, 2, None), (7, 3, None), (3, 8, 1), (6, 3, 2), (4, 4, 1), (4, 1, 4)]
)
def test_sizes_and_static_shapes(size, workers, shape):
    check_rebatch(batches(11, size).repeat(2), size, workers)
    for last in (lambda d: d.prefetch(1), lambda d: d.take(2)):
        dataset = batches(11, size, drop=True).map(lambda x: tf.stack([x, x], 1)).apply(last)
        assert declared_shapes(check_rebatch(dataset, size, workers).graph) == [[shape, 2]]


NO_BATCH_AXIS = {
    "component 0 is a scalar": lambda: Dataset.range(8),
    "component 1 is a scalar": lambda: batches().enumerate().map(lambda i, x: (x, i)),
    "one has 4 rows, and another 6": lambda: Dataset.zip(batches(), batches(size=6)),
    "has the shape [3, ?], in batches of 4": lambda: batches().map(lambda x: tf.stack([x, x, x])),
}


@pytest.mark.parametrize("reason", NO_BATCH_AXIS)
def test_elements_need_a_batch_axis(reason, tmp_path):
    assert reason in fail(judge.dataset_graph(NO_BATCH_AXIS[reason]()), tmp_path)


def test_lengths_that_turn_out_to_differ_are_an_error():
    dataset = Dataset.zip(batches(6), batches(8))
    optimized = judge.optimize(judge.dataset_graph(dataset), passes="rebatch:num_workers=2")
    *shares, error = judge.elements(optimized.graph, dataset.element_spec)
    assert len(shares) == 2 and "differ in length" in error.message


def test_a_fused_stage_is_named_as_the_user_knows_it(tmp_path):
    graph = judge.dataset_graph(batches().map(lambda x: x + 1, name="shift").filter(lambda x: x[0] > 1))
    (name,) = (node.name for node in graph.node if node.op == "FilterDataset")
    error = fail(graph, tmp_path, "default,rebatch:num_workers=2:use_fallback=false")
    assert f"(MapDataset) of '{name}' named 'shift' is in the way" in error


def test_a_graph_needs_a_dataset(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.constant(1)
    assert "no dataset" in fail(graph.as_graph_def(), tmp_path)


def test_batches_that_were_cached_before_are_not_read(tmp_path):
    for dataset in (batches(8).cache(), batches(8).cache(str(tmp_path / "cache"))):
        whole = [batch.numpy().tolist() for batch in dataset]
        graph = dataset._as_serialized_graph().numpy()
        variant = tf.raw_ops.DatasetFromGraph(
            graph_def=judge.optimize(graph, passes="rebatch:num_workers=2").serialized
        )
        shares = tf.data.experimental.from_variant(variant, dataset.element_spec)
        assert [share.numpy().tolist() for share in shares] == [[0, 1], [2, 3], [4, 5], [6, 7]]
        assert [batch.numpy().tolist() for batch in dataset] == whole


def digits_by_reduce(dataset):
    return dataset.reduce(0, lambda digits, batch: digits * 10 + tf.size(batch))


@tf.function
def digits_by_loop(dataset):
    digits = 0
    for batch in dataset():
        digits = digits * 10 + tf.size(batch)
        if digits > 1000:
            break
    return digits


@pytest.mark.parametrize("last", [lambda d: d, lambda d: d.take(9)])
def test_a_reduce_or_a_loop_gets_shares_if_nothing_else_does(last):
    for digits in (lambda make: digits_by_reduce(make()), digits_by_loop):
        with tf.Graph().as_default() as graph:
            tf.identity(digits(lambda: last(batches(5))), name="digits")
        optimized = judge.optimize(graph.as_graph_def(), passes="rebatch:num_workers=2")
        assert judge.run(optimized.graph, ["digits"]) == [221]


def test_a_reader_that_needs_whole_batches_is_named(tmp_path):
    for op, read in (("ReduceDataset", digits_by_reduce), ("DatasetToSingleElement", Dataset.get_single_element)):
        with tf.Graph().as_default() as graph:
            read(batches(4, drop=True))
        assert f"({op})" in fail(graph.as_graph_def(), tmp_path)


@pytest.mark.parametrize("options", ["", ":num_workers=0", ":num_workers=-2", ":num_workers=two"])
def test_the_number_of_workers_must_be_positive(options, tmp_path):
    assert "num_workers" in fail(judge.dataset_graph(batches()), tmp_path, f"rebatch{options}", status=2)


def test_iterators_get_the_new_shapes_and_other_readers_the_old_batches():
    with tf.Graph().as_default() as graph:
        dataset = batches(10, drop=True)
        iterator = v1.data.make_initializable_iterator(dataset)
        tf.multiply(iterator.get_next(), 2, name="doubled")
        tf.identity(dataset.reduce(0, lambda count, _: count + 1), name="count")
    optimized = judge.optimize(graph.as_graph_def(add_shapes=True), passes="rebatch:num_workers=2").graph
    assert drain(optimized, "doubled:0", iterator.initializer.name) == [[0, 2], [4, 6], [8, 10], [12, 14]]
    assert judge.run(optimized, ["count"]) == [2]


def test_a_fetched_dataset_keeps_its_name():
    with tf.Graph().as_default() as graph:
        name = batches(5).take(9)._variant_tensor.op.name
    optimized = judge.optimize(graph.as_graph_def(), fetch=[name], passes="rebatch:num_workers=2")
    assert optimized.node(name).op == "FlatMapDataset"


@pytest.mark.parametrize("last", [lambda d: d, lambda d: d.take(9)])
def test_a_pipeline_in_the_functions_of_a_saved_model(last, tmp_path):
    model = tf.Module()
    inner = tf.function(lambda: batches(6))
    model.make = tf.function(lambda: last(inner()).prefetch(1), input_signature=[])
    tf.saved_model.save(model, tmp_path / "in", signatures={})
    graft("optimize", tmp_path / "in", "-o", tmp_path / "out", "--passes", "default,rebatch:num_workers=2")
    shares = [share.numpy().tolist() for share in tf.saved_model.load(tmp_path / "out").make()]
    assert shares in ([[0, 1], [2, 3], [4, 5]], [[0, 1], [2, 3], [4], [5]])
