"""What TensorFlow, with its stock settings, takes to load and run the Keras applications before and after Graft."""

import contextlib
import gc
import math
import time
from collections.abc import Iterator
from pathlib import Path

from bench.harness import applications, graft
from bench.harness.model import Model
from bench.harness.session import Session
from bench.harness.setup import Setup
from bench.harness.table import Cell, Judged, Table, show

# Two timings of one graph differ by about this factor.
NOISE = 1.05
MOST_LOADS = 4
# A fast graph is run more often than asked, since its best time takes more runs to find.
LEAST_STEADY_SECONDS = 4.0
VARIANTS = {"default": [], "`--approximate`": ["--approximate"]}


def elapsed_ms(start: float) -> float:
    return (time.perf_counter() - start) * 1000


def measure(model: Model, graphs: dict[str, Path], runs: int) -> tuple[dict[str, float], dict[str, float]]:
    """Returns each graph's best time to its first answer, and for a later one.

    The graphs take turns, so that a slow spell of the machine is shared among them.
    """
    first = dict.fromkeys(graphs, math.inf)
    steady = dict.fromkeys(graphs, math.inf)
    with contextlib.ExitStack() as stack:
        sessions = {}
        for _ in range(min(runs, MOST_LOADS)):
            stack.close()
            for variant, graph in graphs.items():
                gc.collect()
                start = time.perf_counter()
                sessions[variant] = stack.enter_context(Session(model, graph, optimize=True))
                sessions[variant].run()
                first[variant] = min(first[variant], elapsed_ms(start))
        rounds, deadline = 0, time.perf_counter() + LEAST_STEADY_SECONDS
        while rounds < runs or time.perf_counter() < deadline:
            rounds += 1
            for variant, session in sessions.items():
                start = time.perf_counter()
                session.run()
                steady[variant] = min(steady[variant], elapsed_ms(start))
    return first, steady


def row(model: Model, times: dict[str, float]) -> dict[str, Cell]:
    cells: dict[str, Cell] = {"graph": model.name, "before": times["before"]}
    for variant in VARIANTS:
        ratio = times[variant] / times["before"]
        cells[f"{variant} (≤ {NOISE}x)"] = Judged(f"{show(times[variant])}, {ratio:.2f}x", ratio <= NOISE)
    return cells


def run(setup: Setup) -> Iterator[Table]:
    first_answer = Table("Loading and the first answer in TensorFlow, ms")
    later_answers = Table("Steady latency in TensorFlow, ms")
    for model in applications.graphs(setup.applications, "frozen", "train"):
        graphs = {"before": model.graph}
        for number, (variant, flags) in enumerate(VARIANTS.items()):
            graphs[variant] = setup.scratch / f"{number}.pb"
            graft.optimize(model.graph, graphs[variant], f"--fetch={','.join(model.fetch)}", *flags, runs=1)
        first, steady = measure(model, graphs, setup.runs)
        first_answer.add(row(model, first))
        later_answers.add(row(model, steady))
    yield first_answer
    yield later_answers
