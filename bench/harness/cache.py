"""Where the benchmarks keep what is slow to make. It lies outside the checkout, beside the environments."""

import os
from pathlib import Path


def folder(name: str) -> Path:
    """Returns the cache's folder of that name, which it creates if need be."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "graft"
    path = Path(os.environ.get("GRAFT_CACHE") or default) / "bench" / name
    path.mkdir(parents=True, exist_ok=True)
    return path
