"""Time and memory from 10 to 1,000,000 nodes."""

from collections.abc import Callable, Iterator

from bench.harness import graft, grappler, synthetic
from bench.harness.setup import Setup
from bench.harness.synthetic import Node
from bench.harness.table import Cell, Table, at_most, show

SIZES = (10_000, 100_000, 1_000_000)
OPS = ("Neg", "Tanh", "Exp", "Sin")


def chain(size: int) -> list[Node]:
    return [Node("Placeholder"), *(Node(OPS[i % len(OPS)], [i]) for i in range(size - 1))]


def twin_chains(size: int) -> list[Node]:
    """Each merge makes the next pair equal."""
    twins = [Node(OPS[i // 2 % len(OPS)], [max(i - 1, 0)]) for i in range(size - 2)]
    return [Node("Placeholder"), *twins, Node("Sub", [size - 3, size - 2])]


def duplicates(size: int) -> list[Node]:
    return [Node("Placeholder"), *[Node("Neg", [0])] * (size - 2), Node("AddN", range(1, size - 1), {"N": size - 2})]


# With the largest size that Grappler is given: its time on duplicates is quadratic.
SHAPES: dict[str, tuple[Callable[[int], list[Node]], int]] = {
    "chain": (chain, 1_000_000),
    "twin chains": (twin_chains, 1_000_000),
    "duplicates that feed one node": (duplicates, 10_000),
}


def scaling(setup: Setup) -> Table:
    table = Table("Read, CSE and write on large graphs")
    source, output = setup.scratch / "in.pb", setup.scratch / "out.pb"
    for shape, (make, grappler_limit) in SHAPES.items():
        ns_per_node = []
        for size in SIZES:
            synthetic.write_graph_def(make(size), source)
            ours = graft.optimize(source, output, "--passes=cse", runs=setup.runs)
            row: dict[str, Cell] = {"graph": shape, "nodes": size, "left": ours.nodes_after}
            if size <= grappler_limit:
                theirs = grappler.optimize(source, output, "cse", [synthetic.name(size - 1)], runs=1)
                row["Grappler, ms"] = theirs.file_to_file_ms
            ns_per_node.append(ours.file_to_file_ms * 1e6 / size)
            row |= {"Graft, ms": ours.file_to_file_ms, "ns a node": ns_per_node[-1]}
            if size == SIZES[-1]:
                growth = ns_per_node[-1] / ns_per_node[-2]
                row[f"against {show(SIZES[-2])} nodes (≤ 2x)"] = at_most(growth, 2, "x")
                row["bytes a node (≤ 400)"] = at_most((ours.peak_bytes - source.stat().st_size) / size, 400)
            table.add(row)
    return table


def start_up(setup: Setup) -> Table:
    table = Table("The whole process on a graph of 10 nodes")
    source = setup.scratch / "small.pb"
    synthetic.write_graph_def(twin_chains(10), source)
    for passes in ("cse", "default"):
        ours = graft.optimize(source, setup.scratch / "out.pb", f"--passes={passes}", runs=4 * setup.runs)
        table.add({"passes": passes, "ms (≤ 15)": at_most(ours.process_ms, 15)})
    return table


def run(setup: Setup) -> Iterator[Table]:
    yield start_up(setup)
    yield scaling(setup)
