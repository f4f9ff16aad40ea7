"""Reads what Graft claims about a graph's tensors, and checks it against their values in a real run."""

import json
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tests.binary import built

# "shape" and "values" are lists of numbers, symbols (strings) and None. "like" is an unranked shape's symbol.
Claim = dict[str, Any]


def all_claims(graph: tf.compat.v1.GraphDef) -> list[Claim]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.pb")
        path.write_bytes(graph.SerializeToString())
        printed = subprocess.check_output([built("tests/analysis/print_shapes"), path], text=True)
    return [json.loads(line) for line in printed.splitlines()]


def claims(graph: tf.compat.v1.GraphDef) -> dict[str, Claim]:
    """Those about the top level, by tensor name."""
    return {claim["tensor"]: claim for claim in all_claims(graph) if not claim["function"]}


def static_shape(claim: Claim) -> list[int | None] | None:
    return [size if isinstance(size, int) else None for size in claim["shape"]] if "shape" in claim else None


def check_claims(claimed: Mapping[str, Claim], actual: Mapping[str, Any]) -> None:
    meanings: dict[Any, Any] = {}
    for name, value in actual.items():
        claim, array = claimed[name], np.asarray(value)
        pairs = [(("like", claim["like"]), array.shape)] if "like" in claim else []
        for key, real in (("shape", array.shape), ("values", array.ravel())):
            if key in claim:
                assert len(claim[key]) == len(real), f"{claim} of shape {array.shape}"
                pairs += zip(claim[key], real, strict=True)
        for said, truth in pairs:
            if said is not None:
                expected = said if isinstance(said, int) else meanings.setdefault(said, truth)
                assert expected == truth, f"{claim} of shape {array.shape}: {array.ravel()[:9]}"
