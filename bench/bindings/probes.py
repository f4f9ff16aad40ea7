"""Measures the installed package in a process of its own, with no TensorFlow. Usage: probes.py PROBE ARGUMENT..."""

import sys
import time


def first_use(path: str) -> None:
    """Prints the milliseconds of the import and of the first call."""
    with open(path, "rb") as file:
        graph = file.read()
    start = time.perf_counter()
    import graft

    imported = time.perf_counter()
    graft.optimize(graph)
    print((imported - start) * 1000, (time.perf_counter() - imported) * 1000)


def best_call(path: str, calls: str, *rules: str) -> None:
    import timeit

    import graft

    with open(path, "rb") as file:
        graph = file.read()
    print(min(timeit.repeat(lambda: graft.optimize(graph, rules=rules), number=1, repeat=int(calls))) * 1000)


def growth(path: str, *rules: str) -> None:
    """Prints the bytes of memory that each thousand calls add. It makes ten thousand, as the heap grows in steps."""
    import graft

    with open(path, "rb") as file:
        graph = file.read()
    sizes = []
    for calls in (100, 10_000):
        for _ in range(calls):
            graft.optimize(graph, rules=rules, on_report=str)
        with open("/proc/self/smaps_rollup") as usage:
            sizes += [int(line.split()[1]) * 1024 for line in usage if line.startswith("Anonymous:")]
    print((sizes[1] - sizes[0]) / 10)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
