"""Seeded inputs for a graph's placeholders: ordinary numbers, or those at which identities tend to fail."""

from typing import Any

import numpy as np
import tensorflow as tf

from tests import judge

UNKNOWN_SIZE = 2
UNKNOWN_SHAPE = (2, 3)


def edge_values(dtype: tf.DType) -> list[Any]:
    if dtype.is_integer:
        return [dtype.min, dtype.min + 1, dtype.max, 0, 1, 2, 5, *([] if dtype.is_unsigned else [-1, -7])]
    limits = np.finfo(np.float32 if dtype == tf.bfloat16 else dtype.as_numpy_dtype)
    sizes = [0.0, 0.5, 1.0, 1.5, 6.0, 7.0, np.inf, limits.max, limits.smallest_normal, limits.eps]
    return [np.nan, *sizes, *(-size for size in sizes)]


def draw(rng: np.random.Generator, dtype: tf.DType, shape: tuple[int, ...], edges: bool) -> np.ndarray:
    if dtype.is_bool:
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.is_complex:
        number = np.empty(shape, dtype.as_numpy_dtype)
        number.real, number.imag = (draw(rng, dtype.real_dtype, shape, edges) for _ in range(2))
        return number
    with np.errstate(over="ignore"):
        if edges:
            return np.asarray(rng.choice(np.array(edge_values(dtype), dtype.as_numpy_dtype), shape))
        ordinary = rng.integers(-99, 99, shape) if dtype.is_integer else rng.standard_normal(shape)
        return np.asarray(ordinary).astype(dtype.as_numpy_dtype)


def feed(graph: judge.GraphDef, rng: np.random.Generator, edges: bool) -> dict[str, np.ndarray]:
    inputs = {}
    for node in graph.node:
        if node.op == "Placeholder":
            declared = node.attr["shape"].shape
            known = tuple(UNKNOWN_SIZE if dim.size < 0 else dim.size for dim in declared.dim)
            shape = UNKNOWN_SHAPE if declared.unknown_rank else known
            inputs[f"{node.name}:0"] = draw(rng, tf.as_dtype(node.attr["dtype"].type), shape, edges)
    return inputs


def assert_agree(
    before: judge.GraphDef, after: judge.GraphDef, fetch: list[str], *, edges: bool, tolerance: float = 0, runs: int = 8
) -> None:
    """Runs both graphs on the same inputs, which the first must accept."""
    rng = np.random.default_rng(0)
    tensors = [f"{name}:0" for name in fetch]
    kept = {f"{node.name}:0" for node in after.node}
    # TensorFlow's Relu gives -0 or +0 for -0, depending on where in the buffer it lies.
    signs_are_open = judge.count_ops(before, "Relu") > 0
    with judge.session(before) as original, judge.session(after) as rewritten:
        for _ in range(runs):
            inputs = feed(before, rng, edges)
            actual = rewritten.run(tensors, {name: value for name, value in inputs.items() if name in kept})
            expected = original.run(tensors, inputs)
            if signs_are_open:
                expected, actual = ([result + 0 for result in results] for results in (expected, actual))
            judge.assert_same(expected, actual, tolerance)
