"""Common subexpression elimination on training graphs, beside Grappler's."""

from collections.abc import Iterator
from pathlib import Path

from tensorflow.core.framework import graph_pb2

from bench.harness import applications, graft, grappler, session
from bench.harness.setup import Setup
from bench.harness.table import Table, at_least, at_most, holds

FILE_TO_FILE_TARGETS = {"densenet201_train": 8}


def unconsumed_nodes(path: Path) -> list[str]:
    nodes = graph_pb2.GraphDef.FromString(path.read_bytes()).node
    consumed = {tensor.lstrip("^").partition(":")[0] for node in nodes for tensor in node.input}
    return [node.name for node in nodes if node.name not in consumed]


def run(setup: Setup) -> Iterator[Table]:
    alone = Table("CSE")
    files = Table("Read, CSE and write")
    output = setup.scratch / "graft.pb"
    for model in applications.graphs(setup.applications, "train"):
        # Graft keeps the unconsumed nodes when it is given no --fetch, so both keep the same and neither prunes.
        kept = unconsumed_nodes(model.graph)
        theirs = grappler.optimize(model.graph, setup.scratch / "grappler.pb", "cse", kept, runs=setup.runs)
        ours = graft.optimize(model.graph, output, "--passes=cse", runs=setup.runs)
        same = session.identical(session.results(model, model.graph), session.results(model, output))
        alone.add(
            {
                "graph": model.name,
                "nodes": ours.nodes_before,
                "Grappler, ms": theirs.passes_ms,
                "Graft, ms": ours.pass_ms("cse"),
                "faster (≥ 30x)": at_least(theirs.passes_ms / ours.pass_ms("cse"), 30, "x"),
                "Grappler leaves": theirs.nodes_after,
                "Graft leaves (≤ 1% more)": at_most(ours.nodes_after, theirs.nodes_after * 1.01),
                "same bits on TensorFlow": holds(same),
            }
        )
        speedup = theirs.file_to_file_ms / ours.file_to_file_ms
        files.add(
            {
                "graph": model.name,
                "Grappler, ms": theirs.file_to_file_ms,
                "Graft, ms": ours.file_to_file_ms,
                "faster (DenseNet: ≥ 8x)": at_least(speedup, FILE_TO_FILE_TARGETS.get(model.name), "x"),
                "Graft's read, ms": ours.reported_ms("read_ms"),
                "Graft's write, ms": ours.reported_ms("write_ms"),
                "Graft's whole process, ms": ours.process_ms,
            }
        )
    yield alone
    yield files
