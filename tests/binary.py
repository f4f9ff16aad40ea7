"""Finds and runs the `graft` binary. Needs no TensorFlow."""

import functools
import os
import subprocess
from pathlib import Path

# The checkout, or under Bazel the test's runfiles. Links are not resolved, as they lead out of the latter.
ROOT = Path(__file__).absolute().parent.parent

# What a sanitized build needs in its environment, for tests that start from an empty one. Otherwise it is empty.
SANITIZER = {name: value for name, value in os.environ.items() if name == "LD_PRELOAD" or name.endswith("SAN_OPTIONS")}


@functools.cache
def built(path: str) -> Path:
    """A file that Bazel builds, by its path in the workspace."""
    for candidate in (ROOT / path, ROOT / "bazel-bin" / path):
        if candidate.is_file():
            return candidate
    raise FileNotFoundError(f"{path} is not built, or is missing from the test's `data`")


def graft(*arguments: object, status: int | None = 0, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Runs `graft`, and checks that it exits with `status` unless that is None."""
    command = [str(built("graft")), *map(str, arguments)]
    environment = {name: value for name, value in os.environ.items() if name != "BUILD_WORKING_DIRECTORY"}
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=cwd, env=environment)
    assert status in (None, result.returncode), f"{command} exited with {result.returncode}:\n{result.stderr}"
    return result
