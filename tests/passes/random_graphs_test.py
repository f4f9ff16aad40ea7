"""Seeded random graphs, full of duplicates, through `prune` and `cse`."""

import collections
import random

import numpy as np
import pytest
import tensorflow as tf

from tests import judge

# By op: its number of inputs, and whether their order is free.
OPS = {
    "Neg": (1, False),
    "Sin": (1, False),
    "Identity": (1, False),
    "AddV2": (2, True),
    "Mul": (2, True),
    "Sub": (2, False),
    "Maximum": (2, False),
}


def random_graph(rng, size=150):
    graph = judge.GraphDef()
    float_type = tf.float32.as_datatype_enum
    for name in "xy":
        graph.node.add(name=name, op="Placeholder").attr["dtype"].type = float_type
    for index in range(size):
        earlier = [node.name for node in graph.node]
        node = graph.node.add(name=f"n{index}")
        if rng.random() < 0.1:
            node.op = "Const"
            node.attr["dtype"].type = float_type
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(np.float32(rng.choice([0.0, -0.0, 2.0]))))
        else:
            node.op = rng.choice(list(OPS))
            node.attr["T"].type = float_type
            node.input.extend(rng.choices(earlier[: rng.choice([2, 6, 30, size])], k=OPS[node.op][0]))
        if rng.random() < 0.15:
            node.input.extend(f"^{name}" for name in rng.choices(earlier[:4], k=rng.randint(1, 3)))
    rng.shuffle(nodes := list(graph.node))
    return judge.GraphDef(node=nodes)


def expressions(graph):
    """A slow, plain value numbering: equal numbers for nodes that compute the same."""
    nodes = {node.name: node for node in graph.node}
    numbers, by_name = {}, {}

    def number(name):
        if name not in by_name:
            node = nodes[name]
            data = [number(source) for source in node.input if not source.startswith("^")]
            controls = frozenset(number(source[1:]) for source in node.input if source.startswith("^"))
            if node.op in OPS:
                operands = tuple(sorted(data) if OPS[node.op][1] else data)
            else:
                operands = node.attr["value"].SerializeToString() if node.op == "Const" else name
            by_name[name] = numbers.setdefault((node.op, operands, controls), len(numbers))
        return by_name[name]

    return {name: number(name) for name in nodes}


@pytest.mark.parametrize("seed", range(20))
def test_results_stay_and_no_duplicate_is_left(seed):
    rng = random.Random(seed)
    graph = random_graph(rng)
    fetch = rng.sample([node.name for node in graph.node], 40)
    feed = {"x": np.float32([0.0, -0.0, 1.5, np.nan]), "y": np.float32([-0.0, 0.0, -3, 1])}
    result = judge.check_graph(graph, fetch, feed, passes="cse")
    assert result.fired("MergeDuplicates") > 0

    consumed = {judge.node_name(source) for node in result.graph.node for source in node.input}
    free = [number for name, number in expressions(result.graph).items() if name not in fetch]
    assert max(collections.Counter(free).values()) == 1
    assert all(node.name in consumed or node.name in [*fetch, *feed] for node in result.graph.node)


@pytest.mark.parametrize("seed", range(20))
def test_a_second_default_run_changes_nothing(seed):
    once = judge.optimize(random_graph(random.Random(seed)))
    assert judge.optimize(once.serialized).serialized == once.serialized
