"""Builds `graft`, and times `graft optimize`."""

import functools
import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.workspace import ROOT, bazel


@functools.cache
def build(target: str = "//:graft") -> Path:
    """Returns the program of a Bazel target, brought up to date."""
    bazel("build", "--ui_event_filters=-info", "--show_result=0", target)
    return ROOT / "bazel-bin" / target.replace(":", "/").lstrip("/")


@dataclass(frozen=True)
class Run:
    """One process."""

    report: dict[str, Any]
    process_ms: float
    peak_bytes: int

    def pass_ms(self, name: str | None = None) -> float:
        """The time of the pass of that name, or of all."""
        return sum(entry["ms"] for entry in self.report["passes"] if name in (None, entry["name"]))

    @property
    def file_to_file_ms(self) -> float:
        return self.report["load_rules_ms"] + self.report["read_ms"] + self.pass_ms() + self.report["write_ms"]


@dataclass(frozen=True)
class Result:
    """The best figures of several processes."""

    runs: list[Run]

    @property
    def nodes_before(self) -> int:
        return self.runs[0].report["nodes_before"]

    @property
    def nodes_after(self) -> int:
        return self.runs[0].report["nodes_after"]

    @property
    def rewrites(self) -> int:
        return sum(entry["rewrites"] for entry in self.runs[0].report["passes"])

    def pass_ms(self, name: str | None = None) -> float:
        return min(run.pass_ms(name) for run in self.runs)

    def reported_ms(self, key: str) -> float:
        """`key` is read_ms, write_ms or load_rules_ms."""
        return float(min(run.report[key] for run in self.runs))

    @property
    def file_to_file_ms(self) -> float:
        return min(run.file_to_file_ms for run in self.runs)

    @property
    def process_ms(self) -> float:
        return min(run.process_ms for run in self.runs)

    @property
    def peak_bytes(self) -> int:
        return max(run.peak_bytes for run in self.runs)


def measure(command: Sequence[str | Path]) -> tuple[float, int]:
    """Runs the command, and returns its wall time in milliseconds and its peak memory in bytes."""
    wrapper = [sys.executable, "-I", "-S", Path(__file__).with_name("measure.py")]
    process = subprocess.run(list(map(str, [*wrapper, *command])), capture_output=True, text=True)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command, stderr=process.stderr)
    process_ms, peak_bytes = process.stdout.split()[-2:]
    return float(process_ms), int(peak_bytes)


def optimize(source: Path, output: Path, *flags: str | Path, runs: int, target: str = "//:graft") -> Result:
    """Runs `graft optimize` that many times, each in a new process and into a new file."""
    report = output.with_name(f"{output.name}.json")
    command = [build(target), "optimize", source, "-o", output, "--report", report, *flags]
    results = []
    for _ in range(runs):
        if output.is_file():
            output.unlink()
        report.unlink(missing_ok=True)
        process_ms, peak_bytes = measure(command)
        results.append(Run(json.loads(report.read_text()), process_ms, peak_bytes))
    return Result(results)
