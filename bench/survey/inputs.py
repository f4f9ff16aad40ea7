"""The survey's generated graphs, made on first use and cached. Importing this does not import TensorFlow."""

import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tools.workspace import cache

# Raise it when graphs.py, or another TensorFlow, would make other graphs.
RECIPE = 1


@dataclass(frozen=True)
class Graph:
    title: str
    suffix: str = ".pb"
    datasets: bool = False  # Whether the tf.data passes have anything to do.


# By the name of the function in graphs.py that makes each.
GRAPHS = {
    "transformer": Graph("a transformer with its gradients"),
    "text": Graph("the same as text", ".pbtxt"),
    "shuffled_nodes": Graph("the same in random order"),
    "unrolled_rnn": Graph("an unrolled LSTM"),
    "convolutions": Graph("a frozen residual network"),
    "v1_loops": Graph("V1 loops and branches"),
    "functions": Graph("loops and branches as functions"),
    "pipelines": Graph("many input pipelines", datasets=True),
    "checkpoint": Graph("a checkpoint's variables and saver", ".meta"),
    "chain": Graph("a chain with nothing to rewrite"),
    "identities": Graph("a chain of Identity"),
    "foldable_chain": Graph("a chain of folds"),
    "reshapes": Graph("a chain of reshapes and transposes"),
    "scaled_matmul": Graph("a chain of scales and shifts"),
    "concats": Graph("a chain of concatenations"),
    "dependent_shapes": Graph("each fold tells the next shape"),
    "twin_chains": Graph("each merge enables the next rule"),
    "constant_switches": Graph("each branch decides the next"),
    "long_pipeline": Graph("one pipeline of many maps", datasets=True),
    "wide_elements": Graph("maps over elements of many parts", datasets=True),
    "many_inputs": Graph("one node with many inputs"),
    "many_constant_inputs": Graph("one fold of many constants"),
    "many_consumers": Graph("one node with many consumers"),
    "many_outputs": Graph("one node with many outputs"),
    "sliced_pack": Graph("many slices of one wide Pack"),
    "control_inputs": Graph("one node with many control inputs"),
    "control_barrier": Graph("many wait for one that waits for many"),
    "control_chain": Graph("a chain whose links each wait"),
    "guarded_constant": Graph("a shared constant that waits for many"),
    "many_fetches": Graph("many fetches and feeds"),
    "nested_calls": Graph("deeply nested calls"),
    "many_calls": Graph("many calls of one large function"),
    "many_arguments": Graph("one function with many arguments"),
    "constant_branches": Graph("constant branches in many functions"),
    "long_names": Graph("names of 3,000 characters"),
    "distinct_attrs": Graph("distinct attrs and constants"),
    "similar_weights": Graph("weights that differ in one element"),
    "large_splat": Graph("a large weight of all ones"),
    "large_folds": Graph("folds over one large weight"),
    "vocabulary": Graph("a large lookup table"),
}


def graphs(names: Iterable[str], sizes: Iterable[int]) -> dict[tuple[str, int], Path]:
    folder = cache(f"bench/survey-{RECIPE}")
    paths = {(name, size): folder / f"{name}-{size}{GRAPHS[name].suffix}" for size in sizes for name in names}
    if missing := [path for path in paths.values() if not path.exists()]:
        subprocess.run([sys.executable, "-B", "-m", "bench.survey.graphs", *missing], check=True)
    return paths
