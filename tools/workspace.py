"""The checkout, its pinned tools and its cache, for the linters and the benchmarks."""

import functools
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
    """Runs tools/bazel and returns its standard output."""
    return subprocess.check_output(["tools/bazel", *arguments], cwd=ROOT, text=True)
