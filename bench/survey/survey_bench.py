"""Every feature on inputs of many shapes and sizes, to find what is slow or grows too fast."""

import math
import statistics
import subprocess
from collections.abc import Iterator, Mapping
from typing import TypeVar

from bench.harness import graft, grappler
from bench.harness.setup import Setup
from bench.harness.table import Cell, Judged, Table, at_least, at_most, show
from bench.survey import inputs
from bench.survey.features import ON_GRAPHS, ON_PIPELINES, ON_RULES, Case, Feature, verify_models, verify_rules
from bench.survey.rule_files import RULE_FILES
from tests.models import corpus

SMALL, LARGE, HUGE = 10_000, 100_000, 1_000_000
FEW_RULES, MANY_RULES = 500, 5_000
# Of the time, for ten times the size. Above 10 is room for a graph that outgrows a cache.
MAX_GROWTH = 25
GRAPPLER_LIMIT_S = 6
# A measurement is repeated only until it has taken this long.
REPEAT_MS = 60

T = TypeVar("T")
# By input and feature: the milliseconds at the smaller size and at the larger.
Times = dict[tuple[str, str], tuple[float, float]]


def best_ms(feature: Feature, case: Case, runs: int) -> float:
    times: list[float] = []
    try:
        while len(times) < runs and sum(times) < REPEAT_MS:
            times.append(feature(case))
    except subprocess.TimeoutExpired:
        return math.inf
    return min(times)


def growth(small: float, large: float) -> float:
    return math.inf if math.isinf(large) else large / small


def at_two_sizes(feature: Feature, small: Case, large: Case, runs: int) -> tuple[float, float]:
    small_ms = best_ms(feature, small, runs)
    return small_ms, larger_ms(feature, large, small_ms, runs)


def larger_ms(feature: Feature, case: Case, smaller_ms: float, runs: int) -> float:
    """A time that grew too fast is taken again, in case it met a cold file or a busy moment."""
    time_ms = best_ms(feature, case, runs)
    for _ in range(runs - 1):
        if MAX_GROWTH * smaller_ms < time_ms < math.inf:
            time_ms = min(time_ms, best_ms(feature, case, 1))
    return time_ms


def worst_growth(times: Mapping[str, tuple[float, float]]) -> Judged:
    name = max(times, key=lambda name: growth(*times[name]))
    factor = growth(*times[name])
    return Judged(f"{'out of time' if math.isinf(factor) else show(factor) + 'x'}, {name}", factor <= MAX_GROWTH)


def chosen(table: Mapping[str, T], setup: Setup, *rivals: Mapping[str, object]) -> dict[str, T]:
    """The entries that --only names. All, if it names none here or among the rivals."""
    narrowed = any(name in names for name in setup.only for names in (table, *rivals))
    return {name: entry for name, entry in table.items() if name in setup.only or not narrowed}


def against_grappler(case: Case, ours_ms: float) -> dict[str, Cell]:
    if case.graph.suffix == ".meta" or case.cut():
        return {"Grappler, ms": None, "faster (≥ 2x)": None}
    fetch = case.graph.with_suffix(".fetch").read_text().split(",")
    try:
        theirs = grappler.optimize(case.graph, case.output, "defaults", fetch, runs=1, timeout=GRAPPLER_LIMIT_S)
    except subprocess.TimeoutExpired:
        # Its first second is for loading TensorFlow.
        least_ms = (GRAPPLER_LIMIT_S - 1) * 1000
        faster = Judged(f"over {show(least_ms / ours_ms)}x", least_ms >= 2 * ours_ms)
        return {"Grappler, ms": f"over {show(least_ms)}", "faster (≥ 2x)": faster}
    except subprocess.CalledProcessError:
        return {"Grappler, ms": "fails", "faster (≥ 2x)": None}
    return {"Grappler, ms": theirs.file_to_file_ms, "faster (≥ 2x)": at_least(theirs.file_to_file_ms / ours_ms, 2, "x")}


def survey_graphs(setup: Setup) -> Iterator[Table]:
    graphs = chosen(inputs.GRAPHS, setup, RULE_FILES)
    on_graphs = chosen(ON_GRAPHS, setup, ON_PIPELINES, ON_RULES)
    on_pipelines = chosen(ON_PIPELINES, setup, ON_GRAPHS, ON_RULES)
    graphs = {name: graph for name, graph in graphs.items() if on_graphs or (on_pipelines and graph.datasets)}
    paths = inputs.graphs(graphs, (SMALL, LARGE, HUGE) if "default" in on_graphs else (SMALL, LARGE))

    times: Times = {}
    by_input = Table(f"The default pipeline on graphs of about {SMALL:,} nodes, and up")
    for name, graph in graphs.items():
        small, large = (Case(paths[name, size], setup.scratch) for size in (SMALL, LARGE))
        features = on_graphs | (on_pipelines if graph.datasets else {})
        own = {key: at_two_sizes(run, small, large, setup.runs) for key, run in features.items()}
        times |= {(name, key): pair for key, pair in own.items()}
        row: dict[str, Cell] = {"graph": f"`{name}`: {graph.title}"}
        if "default" in own:
            small_ms, large_ms = own["default"]
            paths[name, HUGE].read_bytes()  # Into the page cache.
            huge_ms = larger_ms(features["default"], Case(paths[name, HUGE], setup.scratch), large_ms, setup.runs)
            row |= {
                "Graft, ms": small_ms,
                **against_grappler(small, small_ms),
                "10x, ms": large_ms,
                "100x, ms": huge_ms,
            }
            own["default at 100x"] = large_ms, huge_ms
        by_input.add(row | {f"worst growth for 10x (≤ {MAX_GROWTH}x)": worst_growth(own)})
    if times:
        yield by_input
        yield by_feature(times)


def by_feature(times: Times) -> Table:
    table = Table(f"Each feature on about {LARGE:,} nodes")
    for feature in dict.fromkeys(feature for _, feature in times):
        own = {name: pair for (name, key), pair in times.items() if key == feature}
        slowest = max(own, key=lambda name: own[name][1])
        table.add(
            {
                "feature": f"`{feature}`",
                "median, ms": statistics.median(large for _, large in own.values()),
                "slowest, ms": f"{show(own[slowest][1])}, {slowest}",
                f"worst growth for 10x (≤ {MAX_GROWTH}x)": worst_growth(own),
            }
        )
    return table


def with_rules(setup: Setup, name: str, size: int) -> Case:
    rules = setup.scratch / f"{name}_{size}.rules"
    rules.write_text("\n\n".join(RULE_FILES[name].write(size)) + "\n")
    return Case(inputs.graphs(["chain"], [SMALL])["chain", SMALL], setup.scratch, rules)


def survey_rule_files(setup: Setup) -> Iterator[Table]:
    files = chosen(RULE_FILES, setup, inputs.GRAPHS)
    features = chosen(ON_RULES, setup, ON_GRAPHS, ON_PIPELINES)
    if not files or not features:
        return
    table = Table(f"Each feature on {MANY_RULES:,} rules, ms")
    for name, rule_file in files.items():
        few, many = (with_rules(setup, name, size) for size in (FEW_RULES, MANY_RULES))
        own = {key: at_two_sizes(run, few, many, setup.runs) for key, run in features.items()}
        row: dict[str, Cell] = {"rules": f"`{name}`: {rule_file.title}"}
        row |= {f"`{key}`": many_ms for key, (_, many_ms) in own.items()}
        table.add(row | {f"worst growth from {FEW_RULES} (≤ {MAX_GROWTH}x)": worst_growth(own)})
    yield table


def survey_verify(setup: Setup) -> Iterator[Table]:
    """Its time is TensorFlow's, so its inputs are smaller."""
    table = Table("`graft verify`")
    graphs = inputs.graphs(["convolutions"], (SMALL // 10, SMALL)).values()
    for title, feature, cases in (
        ("5 rules", verify_rules, [with_rules(setup, "true_rules", size) for size in (5, 50)]),
        (f"two models of {SMALL // 10:,} nodes", verify_models, [Case(graph, setup.scratch) for graph in graphs]),
    ):
        small, large = (best_ms(feature, case, 1) for case in cases)
        row: dict[str, Cell] = {"of": title, "ms": small, "10x, ms": large}
        table.add(row | {f"growth (≤ {MAX_GROWTH}x)": at_most(growth(small, large), MAX_GROWTH, "x")})
    yield table


def survey_corpus(setup: Setup) -> Iterator[Table]:
    if not corpus.MODELS:
        return
    by_kind: dict[str, list[tuple[float, float]]] = {}
    for model in filter(corpus.is_valid, corpus.MODELS):
        source = corpus.CORPUS / model["path"]
        output = setup.scratch / f"corpus{sum(map(len, by_kind.values()))}{source.suffix}"
        result = graft.optimize(source, output, runs=1)
        by_kind.setdefault(model["kind"], []).append((result.file_to_file_ms, result.process_ms))
    table = Table("The default pipeline on real models")
    for kind, times in sorted(by_kind.items()):
        file_to_file, process = zip(*times, strict=True)
        row: dict[str, Cell] = {"kind": kind, "models": len(times), "median, ms": statistics.median(file_to_file)}
        table.add(row | {"slowest, ms": max(file_to_file), "slowest whole process, ms": max(process)})
    yield table


def run(setup: Setup) -> Iterator[Table]:
    wholes = {"verify": survey_verify, "corpus": survey_corpus}
    known = [*inputs.GRAPHS, *RULE_FILES, *ON_GRAPHS, *ON_PIPELINES, *ON_RULES, *wholes]
    for name in setup.only:
        if name not in known:
            raise SystemExit(f"error: --only: the survey has no '{name}'; it has {', '.join(known)}")
    if not setup.only or set(setup.only) - set(wholes):
        yield from survey_graphs(setup)
        yield from survey_rule_files(setup)
    for name, survey in wholes.items():
        if not setup.only or name in setup.only:
            yield from survey(setup)
