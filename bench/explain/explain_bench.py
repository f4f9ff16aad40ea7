"""`graft explain` on the training graphs: the whole process, for every rule of the default pipeline."""

import re
import statistics
import subprocess
import time
from collections.abc import Iterator

from bench.harness import applications, graft
from bench.harness.setup import Setup
from bench.harness.table import Table, at_most


def default_rules() -> list[str]:
    listing = subprocess.run([graft.build(), "passes", "--verbose"], check=True, capture_output=True, text=True).stdout
    return re.findall(r"^    ([A-Z]\w+)$", listing.partition("By name only")[0], re.MULTILINE)


def process_ms(*arguments: object) -> float:
    command = [str(graft.build()), *map(str, arguments)]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return (time.perf_counter() - start) * 1000


def run(setup: Setup) -> Iterator[Table]:
    table = Table("`graft explain`, for each rule of the default pipeline")
    rules = default_rules()
    for model in applications.graphs(setup.applications, "train"):
        optimized = graft.optimize(model.graph, setup.scratch / "out.pb", runs=setup.runs)
        times = {
            rule: min(process_ms("explain", model.graph, "--rule", rule) for _ in range(setup.runs)) for rule in rules
        }
        slowest = max(rules, key=times.__getitem__)
        table.add(
            {
                "graph": model.name,
                "nodes": optimized.nodes_before,
                "`optimize`, ms": optimized.process_ms,
                "rules": len(rules),
                "median, ms": statistics.median(times.values()),
                "slowest, ms (≤ 100)": at_most(times[slowest], 100),
                "which is": slowest,
            }
        )
    yield table
