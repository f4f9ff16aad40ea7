"""All that a user can call on a graph or a rule file, and how each is timed."""

import json
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.harness import graft
from tools.workspace import ROOT

TIME_LIMIT_S = 20
# Linux limits the length of one argument.
NAMES_PER_FLAG = 5_000
STANDARD_RULES = ("cleanup", "arithmetic", "inference", "data_cleanup", "data_fusion")


@dataclass(frozen=True)
class Case:
    graph: Path
    scratch: Path
    rules: Path | None = None

    @property
    def output(self) -> Path:
        return self.scratch / f"out{self.graph.suffix}"

    def cut(self) -> list[str]:
        """The flags that name its feeds and fetches, if it has feeds."""
        flags = []
        for kind in ("feed", "fetch") if self.graph.with_suffix(".feed").exists() else ():
            names = [name for name in self.graph.with_suffix(f".{kind}").read_text().split(",") if kind in name]
            flags += [
                f"--{kind}={','.join(names[i : i + NAMES_PER_FLAG])}" for i in range(0, len(names), NAMES_PER_FLAG)
            ]
        return flags


# Returns milliseconds. Raises subprocess.TimeoutExpired past the time limit.
Feature = Callable[[Case], float]


def _process_ms(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True, timeout=TIME_LIMIT_S
    )
    return (time.perf_counter() - start) * 1000


def _optimize(case: Case, *flags: str | Path) -> float:
    report = case.scratch / "report.json"
    case.output.unlink(missing_ok=True)
    _process_ms(graft.build(), "optimize", case.graph, "-o", case.output, "--report", report, *case.cut(), *flags)
    return graft.Run(json.loads(report.read_text()), 0, 0).file_to_file_ms


def _with_flags(*flags: str) -> Feature:
    return lambda case: _optimize(case, *flags)


def _passes(names: Sequence[str]) -> dict[str, Feature]:
    return {name.partition(":")[0]: _with_flags(f"--passes={name}") for name in names}


def _on_rules(*arguments: str) -> Feature:
    return lambda case: _process_ms(graft.build(), *arguments, str(case.rules))


ON_GRAPHS: dict[str, Feature] = {
    **_passes(["none", "default"]),
    "approximate": _with_flags("--approximate"),
    "loaded_rules": _with_flags(*(f"--rules={ROOT}/rules/{name}.rules" for name in STANDARD_RULES)),
    **_passes(["prune", "cleanup", "fold_constants", "arithmetic", "inference", "cse", "fuse_kernels"]),
    **_passes(["layout:target=nchw"]),
    "inspect": lambda case: _process_ms(graft.build(), "inspect", case.graph),
}

ON_PIPELINES: dict[str, Feature] = _passes(
    ["data_cleanup", "data_fusion", "fuse_sequential_maps", "hoist_random", "parallelize_maps", "rebatch:num_workers=2"]
)

ON_RULES: dict[str, Feature] = {
    "check": _on_rules("check"),
    "test": _on_rules("test"),
    "graftc": lambda case: _process_ms(
        graft.build("//compiler/backend:graftc"), str(case.rules), "-o", case.scratch / "rules.cc"
    ),
    "optimize": lambda case: _optimize(case, f"--rules={case.rules}"),
}
