"""How fast TensorFlow runs input pipelines after Graft."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from bench.harness import graft
from bench.harness.setup import Setup
from bench.harness.table import Cell, Table, at_least

Dataset = tf.data.Dataset
AUTOTUNE = tf.data.AUTOTUNE
COUNT = 10_000
# A short pipeline takes up to twice as long in one run as in another, so it gets this many times the runs.
SHORT_RUNS = 5
# Two means of one pipeline still differ by about this much.
NOISE = 0.9


def through_graft(setup: Setup, dataset: Any, passes: str) -> tuple[Any, int]:
    """The pipeline, with TensorFlow's default optimizations on, and the number of Graft's rewrites of it."""
    source, output = setup.scratch / "in.pb", setup.scratch / "out.pb"
    source.write_bytes(dataset._as_serialized_graph().numpy())
    rewrites = graft.optimize(source, output, f"--passes={passes}", runs=1).rewrites
    variant = tf.raw_ops.DatasetFromGraph(graph_def=output.read_bytes())
    return tf.data.experimental.from_variant(variant, dataset.element_spec), rewrites


def times_ms(runs: int, datasets: Sequence[Any]) -> list[list[float]]:
    """They take turns. TensorFlow optimizes each as it does for any iterator, and no Python runs between elements."""
    # The first window reads every element. A skip would let some stages pass over theirs.
    drains = [dataset.window(2, stride=2**30) for dataset in datasets]
    times: list[list[float]] = [[] for _ in datasets]
    for _ in range(runs):
        for index, drain in enumerate(drains):
            start = time.perf_counter()
            next(iter(drain))
            times[index].append((time.perf_counter() - start) * 1000)
    return times


def mean_ms(setup: Setup, datasets: Sequence[Any]) -> list[float]:
    """A short pipeline runs at one of a few speeds, by where its threads land. A best or a median jumps among them."""
    return list(map(statistics.fmean, times_ms(SHORT_RUNS * setup.runs, datasets)))


def jpeg_pipeline() -> Any:
    coarse = tf.random.stateless_uniform([16, 60, 80, 3], [1, 2], maxval=255)
    files = [tf.io.encode_jpeg(tf.cast(image, tf.uint8)) for image in tf.image.resize(coarse, [480, 640])]

    def augment(file: Any) -> Any:
        return tf.image.resize(tf.image.random_crop(tf.io.decode_jpeg(file, channels=3), [400, 400, 3]), [224, 224])

    return Dataset.from_tensor_slices(files).repeat(192).map(augment).batch(16)


def hoisting(setup: Setup) -> Table:
    table = Table("JPEG decode, random crop and resize of 3,072 images")
    dataset = jpeg_pipeline()
    sides = [through_graft(setup, dataset, passes)[0] for passes in ("none", "hoist_random,parallelize_maps")]
    stock, ours = map(min, times_ms(setup.runs, sides))
    table.add({"TensorFlow, ms": stock, "after Graft, ms": ours, "faster (≥ 1.7x)": at_least(stock / ours, 1.7, "x")})
    return table


def numbers() -> Any:
    return Dataset.range(COUNT)


def costly(x: Any) -> Any:
    return tf.sort(tf.sin(tf.range(2000.0) + tf.cast(x[0] if x.shape.rank else x, tf.float32)))


PIPELINES: dict[str, Callable[[], Any]] = {
    "no-op stages": lambda: numbers().take(-1).map(lambda x: x).skip(0).map(tf.square).repeat(1).prefetch(0),
    "stacked take, skip and prefetch": lambda: numbers().skip(1).skip(2).take(9000).take(8000).prefetch(2).prefetch(2),
    "map, batch": lambda: numbers().map(tf.square, 2).batch(32),
    "three maps": lambda: numbers().map(tf.square).map(tf.negative).map(tf.abs),
    "three tuned maps, batch": lambda: (
        numbers().map(tf.square, AUTOTUNE).map(tf.negative, AUTOTUNE).map(tf.abs, AUTOTUNE).batch(32)
    ),
    "two costly maps": lambda: Dataset.range(1000).map(costly).map(costly),
    "two costly maps, one call each": lambda: Dataset.range(1000).map(costly, 1).map(costly, 1),
    "parallel map, sequential map": lambda: Dataset.range(1000).map(costly, 2).map(costly),
    "three filters": lambda: numbers()
    .filter(lambda x: x % 7 != 0)
    .filter(lambda x: x % 5 != 0)
    .filter(lambda x: x > 9),
    "two filters, the first strict": lambda: numbers().filter(lambda x: x % 100 == 0).filter(lambda x: x > 9),
    "two filters of text, the first strict": lambda: (
        Dataset.from_tensor_slices(tf.strings.as_string(tf.range(COUNT)))
        .filter(lambda text: tf.strings.regex_full_match(text, ".*00"))
        .filter(lambda text: tf.strings.to_number(text) > 9)
    ),
    "two costly filters, the first strict": lambda: (
        Dataset.range(1000).filter(lambda x: tf.reduce_sum(costly(x)) > 1.6).filter(lambda x: costly(x)[0] < 0)
    ),
    "a map, two filters": lambda: numbers().map(tf.square).filter(lambda x: x % 3 != 0).filter(lambda x: x > 9),
    "map, filter": lambda: numbers().map(tf.square).filter(lambda x: x % 3 != 0),
    "maps and batches in a flat_map": lambda: (
        Dataset.range(200).flat_map(lambda _: Dataset.range(50).map(tf.square, 2).batch(8))
    ),
}


def defaults(setup: Setup) -> Table:
    table = Table("Pipelines after the default passes")
    for name, make in PIPELINES.items():
        dataset = make()
        optimized, rewrites = through_graft(setup, dataset, "default")
        stock, ours = mean_ms(setup, [through_graft(setup, dataset, "none")[0], optimized])
        row: dict[str, Cell] = {
            "pipeline": name,
            "rewrites": rewrites,
            "TensorFlow, ms": stock,
            "after Graft, ms": ours,
        }
        table.add({**row, f"faster (≥ {NOISE}x)": at_least(stock / ours, NOISE, "x")})
    return table


def shuffle_and_repeat(setup: Setup) -> Table:
    table = Table("Shuffle and repeat, which Graft does not fuse")
    fuse = tf.data.experimental.shuffle_and_repeat(1000, 10)
    apart, fused = mean_ms(setup, [numbers().shuffle(1000).repeat(10), numbers().apply(fuse)])
    table.add({"apart, ms": apart, "fused, ms": fused})
    return table


def run(setup: Setup) -> Iterator[Table]:
    tf.get_logger().setLevel("ERROR")
    yield hoisting(setup)
    yield defaults(setup)
    yield shuffle_and_repeat(setup)
