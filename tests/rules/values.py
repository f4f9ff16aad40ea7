"""Seeded inputs for a graph's placeholders: ordinary numbers, or those at which identities tend to fail."""

import numpy as np
import tensorflow as tf

from authoring.verify.python.values import Flavour, draw
from tests import judge

UNKNOWN_SIZE = 2
UNKNOWN_SHAPE = (2, 3)


def feed(graph: judge.GraphDef, rng: np.random.Generator, edges: bool) -> dict[str, np.ndarray]:
    flavour = Flavour.EDGE if edges else Flavour.ORDINARY
    inputs = {}
    for node in graph.node:
        if node.op == "Placeholder":
            declared = node.attr["shape"].shape
            known = tuple(UNKNOWN_SIZE if dim.size < 0 else dim.size for dim in declared.dim)
            shape = UNKNOWN_SHAPE if declared.unknown_rank else known
            inputs[f"{node.name}:0"] = draw(rng, tf.as_dtype(node.attr["dtype"].type), shape, flavour)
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
