"""The packages as a user has them: outside the checkout, the wheel in a fresh virtual environment."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from tests.binary import ROOT, SANITIZER

DIST = next(path for path in (ROOT / "packages/dist", ROOT / "bazel-bin/packages/dist") if path.is_dir())
(WHEEL,) = DIST.glob("*.whl")
(ARCHIVE,) = DIST.glob("*.tar.gz")

# It has no TensorFlow, and a space in its path.
VENV = Path(tempfile.mkdtemp(prefix="graft venv "))
SITE = VENV / f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
PYTHON = VENV / "bin/python"

COMPILER = shutil.which("x86_64-conda-linux-gnu-cc") or shutil.which("cc")


def run(*command, cwd=None, status=0, **variables):
    """Runs a command with none of the test's own environment but the sanitizer's."""
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(VENV), "TF_CPP_MIN_LOG_LEVEL": "2", **SANITIZER, **variables}
    environment = {name: os.fspath(value) for name, value in environment.items()}
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd or VENV, env=environment)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def run_with_tensorflow(script, cwd=None, **variables):
    return run(sys.executable, "-B", "-c", script, cwd=cwd, PYTHONPATH=SITE, **variables)


def install():
    atexit.register(shutil.rmtree, VENV)
    venv.create(VENV, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", PYTHON, "--isolated", "--disable-pip-version-check"]
    run(*pip, "install", "--no-index", WHEEL)
    sys.path.insert(0, str(SITE))
