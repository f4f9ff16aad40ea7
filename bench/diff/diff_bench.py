"""`graft diff` on the Keras applications before and after optimization, and on graphs of up to 1,000,000 nodes."""

from collections.abc import Iterator
from pathlib import Path

from bench.harness import applications, graft, synthetic
from bench.harness.setup import Setup
from bench.harness.synthetic import Node
from bench.harness.table import Cell, Table, at_most

SIZES = (10_000, 100_000, 1_000_000)


def diff_ms(setup: Setup, *arguments: str | Path) -> float:
    return min(graft.measure([graft.build(), "diff", *arguments])[0] for _ in range(setup.runs))


def models(setup: Setup) -> Table:
    table = Table("`graft diff` of a training graph and its optimized form, whole process")
    output, page = setup.scratch / "out.pb", setup.scratch / "diff.html"
    for model in applications.graphs(setup.applications, "train"):
        for passes in ("default", "layout:target=nchw"):
            result = graft.optimize(model.graph, output, f"--passes={passes}", runs=1)
            table.add(
                {
                    "graph": model.name,
                    "passes": passes,
                    "nodes": result.nodes_before,
                    "text, ms": diff_ms(setup, model.graph, output),
                    "page, ms": diff_ms(setup, model.graph, output, "-o", page),
                    "page, MB": page.stat().st_size / 1e6,
                }
            )
    return table


def ladder(size: int, inserted_at: int | None = None) -> list[Node]:
    """All its rungs look alike. A node that is inserted shifts the name of every later one."""
    nodes = [Node("Placeholder")]
    for rung in range(size // 2):
        if rung == inserted_at:
            nodes.append(Node("Exp", [len(nodes) - 1]))
        last = len(nodes) - 1
        nodes += [Node("Tanh", [last]), Node("Sub", [last, last + 1])]
    return nodes


def scaling(setup: Setup) -> Table:
    table = Table("`graft diff` where one new node shifts half of all names, whole process")
    before, after = setup.scratch / "before.pb", setup.scratch / "after.pb"
    ns_per_node = []
    for size in SIZES:
        synthetic.write_graph_def(ladder(size), before)
        synthetic.write_graph_def(ladder(size, inserted_at=size // 4), after)
        milliseconds = diff_ms(setup, before, after)
        ns_per_node.append(milliseconds * 1e6 / size)
        row: dict[str, Cell] = {"nodes": size, "ms": milliseconds, "ns a node": ns_per_node[-1]}
        if size == SIZES[-1]:
            row["against a tenth the size (≤ 2x)"] = at_most(ns_per_node[-1] / ns_per_node[-2], 2, "x")
        table.add(row)
    return table


def run(setup: Setup) -> Iterator[Table]:
    yield models(setup)
    yield scaling(setup)
