"""The layout pass's time on residual networks of 10,000 to 1,000,000 nodes."""

import random
from collections.abc import Iterator
from pathlib import Path

from tensorflow.core.framework import graph_pb2, types_pb2

from bench.harness import graft
from bench.harness.setup import Setup
from bench.harness.table import Cell, Table, at_most

SIZES = (10_000, 100_000, 1_000_000)
PASSES = {"nchw": "layout:target=nchw", "auto": "layout:target=auto:gpu=sm60"}


def write_network(size: int, path: Path) -> None:
    """Seeded random layers with skip connections. Some want each layout, so that the cut has work to do throughout."""
    choose = random.Random(0)
    graph = graph_pb2.GraphDef()
    for name, shape in {"n0": (8, 28, 28, 64), "w1": (1, 1, 64, 64), "w3": (3, 3, 64, 64)}.items():
        node = graph.node.add(name=name, op="Placeholder")
        node.attr["dtype"].type = types_pb2.DT_FLOAT
        for dim in shape:
            node.attr["shape"].shape.dim.add(size=dim)
    for index in range(1, size - 2):
        (op,) = choose.choices(["Conv2D", "Relu", "AddV2", "Softmax"], [30, 35, 30, 5])
        node = graph.node.add(name=f"n{index}", op=op, input=[f"n{index - 1}"])
        node.attr["T"].type = types_pb2.DT_FLOAT
        if op == "AddV2":
            node.input.append(f"n{choose.randrange(max(0, index - 20), index)}")
        elif op == "Conv2D":
            node.input.append(choose.choice(["w1", "w3"]))
            node.attr["strides"].list.i[:] = [1, 1, 1, 1]
            node.attr["padding"].s = b"SAME"
    path.write_bytes(graph.SerializeToString(deterministic=True))


def run(setup: Setup) -> Iterator[Table]:
    table = Table("The layout pass on large graphs")
    source, output = setup.scratch / "in.pb", setup.scratch / "out.pb"
    previous: dict[str, float] = {}
    for size in SIZES:
        write_network(size, source)
        for target, passes in PASSES.items():
            milliseconds = graft.optimize(source, output, f"--passes={passes}", runs=setup.runs).pass_ms("layout")
            each = milliseconds * 1e6 / size
            row: dict[str, Cell] = {"target": target, "nodes": size, "ms": milliseconds, "ns a node": each}
            if target in previous:
                row["against a tenth of the nodes (≤ 2x)"] = at_most(each / previous[target], 2, "x")
            previous[target] = each
            table.add(row)
    yield table
