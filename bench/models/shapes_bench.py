"""How much of real models the shape functions cover."""

import collections
import json
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from tensorflow.python.framework import op_def_registry

from bench.harness import applications, graft
from bench.harness.setup import Setup
from bench.harness.table import Cell, Table, at_least, show
from tests.models import corpus

# Their shapes are up to a checkpoint, to the caller, and to whether one asks TensorFlow's kernel or its inference.
UNDETERMINED = ("RestoreV2", "_Arg", "StackV2")
OPS_LISTED = 6


def has_no_output(op: str) -> bool:
    definition = op_def_registry.get(op)
    return definition is not None and not definition.output_arg


def coverage(paths: Iterable[Path]) -> dict[str, Cell]:
    """An op is covered if it has no output, or if Graft knows the rank of an output of one of its nodes."""
    nodes = collections.Counter[str]()
    tensors = []
    for path in paths:
        for graph in json.loads(subprocess.check_output([graft.build(), "inspect", path, "--json"]))["graphs"]:
            nodes.update(graph["ops"])
        lines = subprocess.check_output([graft.build("//tests/analysis:print_shapes"), path]).splitlines()
        # A function's arguments are not nodes of the file.
        tensors += [claim for claim in map(json.loads, lines) if not (claim["op"] == "_Arg" and claim["function"])]
    ranked = collections.Counter(claim["op"] for claim in tensors if "shape" in claim)
    missed = collections.Counter({op: count for op, count in nodes.items() if not ranked[op] and not has_no_output(op)})
    covered = nodes.total() - missed.total()
    return {
        "nodes": nodes.total(),
        "of a covered op (≥ 99%)": at_least(100 * covered / nodes.total(), 99, "%"),
        "the same without RestoreV2, _Arg and StackV2": (
            show(100 * covered / (nodes.total() - sum(missed[op] for op in UNDETERMINED))) + "%"
        ),
        "tensors of known rank": show(100 * ranked.total() / len(tensors)) + "%",
        "most nodes not covered": ", ".join(f"{op} {count}" for op, count in missed.most_common(OPS_LISTED)),
    }


def run(setup: Setup) -> Iterator[Table]:
    table = Table("What shape inference covers")
    keras_graphs = applications.graphs(setup.applications, "frozen", "train")
    table.add({"models": "the Keras applications", **coverage(model.graph for model in keras_graphs)})
    if real := [corpus.CORPUS / model["path"] for model in corpus.MODELS if corpus.is_valid(model)]:
        table.add({"models": f"{len(real)} real models", **coverage(real)})
    yield table
