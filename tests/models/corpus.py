"""Lists the real models from public projects.

They are not part of the repository. $GRAFT_CORPUS, or ../shared/corpus, is a folder whose SOURCES.tsv lists them.
"""

import csv
import os
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.binary import graft
from tests.models import files, replay

CORPUS = Path(os.environ.get("GRAFT_CORPUS") or Path(__file__).resolve().parents[3] / "shared/corpus")
if not CORPUS.is_dir() and "GRAFT_CORPUS" not in os.environ:
    warnings.warn(f"no real models are tested, as there is no corpus at {CORPUS}", stacklevel=1)
    MODELS = []
else:
    MODELS = list(csv.DictReader((CORPUS / "SOURCES.tsv").read_text().splitlines(), delimiter="\t"))


def is_valid(model: dict[str, str]) -> bool:
    return "inputs name absent nodes" not in model["oddities"]


def each(condition: Callable[[dict[str, str]], bool]) -> pytest.MarkDecorator:
    chosen = [model for model in MODELS if condition(model)]
    return pytest.mark.parametrize("model", chosen, ids=[model["path"] for model in chosen])


def seeded_copy(model, kind, source):
    """Writes the model to `source`, in binary and with its random ops seeded, and returns its message."""
    # Graft's reading of text has a test of its own, and is far quicker than Python's.
    graft("optimize", CORPUS / model["path"], "-o", source.with_suffix(".pb"), "--passes", "none")
    shutil.move(source.with_suffix(".pb"), source)
    original = files.read(source, kind)
    for graph in [original] if kind == "graphdef" else [meta.graph_def for meta in files.meta_graphs(original)]:
        replay.seed_random_ops(graph)
    files.graph_file(source).write_bytes(original.SerializeToString())
    return original
