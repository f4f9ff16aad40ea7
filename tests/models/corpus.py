"""Lists the real models from public projects.

They are not part of the repository. $GRAFT_CORPUS, or ../shared/corpus, is a folder whose SOURCES.tsv lists them.
"""

import csv
import os
import warnings
from collections.abc import Callable
from pathlib import Path

import pytest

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
