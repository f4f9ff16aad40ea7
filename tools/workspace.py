"""The checkout, its pinned tools and its cache, for the linters and the benchmarks."""

import functools
import os
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


@functools.cache
def environment(name: str) -> Path:
    """Returns the prefix of tools/environments/NAME.yml, which is created on first use."""
    return Path(subprocess.check_output([ROOT / "tools/environment", name], text=True).strip())


def cache(name: str) -> Path:
    """Returns a folder for what is slow to make. It lies outside the checkout, beside the environments."""
    path = environment("build").parents[1] / name
    path.mkdir(parents=True, exist_ok=True)
    return path


def bazel(*arguments: str) -> str:
    """Runs tools/bazel, or the command in GRAFT_BAZEL, and returns its standard output."""
    command = shlex.split(os.environ.get("GRAFT_BAZEL", "tools/bazel"))
    return subprocess.check_output([*command, *arguments], cwd=ROOT, text=True)
