"""The checkout, and the pinned tools that build Graft and its peers."""

import functools
import os
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@functools.cache
def environment(name: str) -> Path:
    """Returns the prefix of tools/environments/NAME.yml, which is created on first use."""
    return Path(subprocess.check_output([ROOT / "tools/environment", name], text=True).strip())


def compiler() -> Path:
    return environment("build") / "bin/x86_64-conda-linux-gnu-g++"


def bazel(*arguments: str) -> str:
    """Runs tools/bazel, or the command in GRAFT_BAZEL, and returns its standard output."""
    command = shlex.split(os.environ.get("GRAFT_BAZEL", "tools/bazel"))
    return subprocess.check_output([*command, *arguments], cwd=ROOT, text=True)
