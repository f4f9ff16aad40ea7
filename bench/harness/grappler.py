"""Times Grappler, through bench/peers/grappler.cc."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bench.harness import peers


@dataclass(frozen=True)
class Result:
    """The best figures of several runs in one process."""

    nodes_before: int
    nodes_after: int
    read_ms: float
    passes_ms: float
    write_ms: float
    file_to_file_ms: float


def optimize(
    source: Path, output: Path, passes: str, fetch: Iterable[str], *, runs: int, timeout: float | None = None
) -> Result:
    """`passes` is none, cse, defaults, layout, or the name of a tf.data optimizer."""
    flags = {"input": source, "output": output, "passes": passes, "fetch": ",".join(fetch), "runs": runs}
    return Result(**peers.run("grappler", flags, timeout))
