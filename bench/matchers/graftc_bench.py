"""The time from 500 rules to an object file."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.harness import graft
from bench.harness.setup import Setup
from bench.harness.table import Table, at_most
from bench.matchers.matchers_bench import WITH_GENERATED_RULES
from bench.matchers.workloads import WORKLOADS, rule_file
from tools.workspace import bazel

WORKLOAD = "chain_500"


def seconds(command: list[str | Path], folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return time.perf_counter() - start


def run(setup: Setup) -> Iterator[Table]:
    graftc = graft.build("//compiler/backend:graftc")
    rules, source = setup.scratch / f"{WORKLOAD}.rules", setup.scratch / f"{WORKLOAD}.cc"
    rules.write_text(rule_file(WORKLOADS[WORKLOAD].rules))
    generating = seconds([graftc, rules, "-o", source], setup.scratch)

    # Bazel would take the object from its cache, so its command is run here, on other files.
    graft.build(WITH_GENERATED_RULES)
    query = f"mnemonic(CppCompile, //bench/matchers:{WORKLOAD})"
    (action,) = json.loads(bazel("aquery", "--ui_event_filters=-info", "--output=jsonproto", query))["actions"]
    command = action["arguments"]
    for flag, path in {"-c": source, "-o": source.with_suffix(".o"), "-MF": source.with_suffix(".d")}.items():
        command[command.index(flag) + 1] = path
    compiling = seconds(command, Path(bazel("info", "execution_root").strip()))

    table = Table("Compiling 500 rules")
    table.add(
        {
            "lines of C++": source.read_text().count("\n"),
            "graftc, s": generating,
            "g++, s": compiling,
            "both, s (≤ 60)": at_most(generating + compiling, 60),
        }
    )
    yield table
