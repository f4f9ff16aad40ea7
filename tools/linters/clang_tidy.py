"""Runs clang-tidy on every core, with Bazel's flags, and remembers which inputs have passed."""

import functools
import hashlib
import json
import os
import shlex
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.harness import peers
from tools.workspace import ROOT, bazel, cache, environment


@dataclass(frozen=True)
class Unit:
    """A file that clang-tidy is run on."""

    path: Path
    flags: list[str]
    includes: list[Path]  # All that it reads, itself too.


class BazelFlags:
    """The flags that Bazel compiles with, rewritten to work from the checkout."""

    def __init__(self, files: list[Path]) -> None:
        quiet = ["--noshow_progress", "--ui_event_filters=-info"]
        self.execution_root = Path(bazel("info", *quiet, "execution_root").strip())
        self.output_base = self.execution_root.parents[1]
        graph = json.loads(bazel("aquery", *quiet, "--output=jsonproto", "mnemonic(CppCompile, //...)"))
        labels = {target["id"]: target["label"] for target in graph["targets"]}
        folders = {path.parent for path in files}
        neighbours = set()
        self._by_source: dict[Path, list[str]] = {}
        for action in graph["actions"]:
            arguments = action["arguments"]
            source = Path(arguments[arguments.index("-c") + 1])
            self._by_source[source] = list(self._translate(iter(arguments)))
            if source.parent in folders:
                neighbours.add(labels[action["targetId"]])
        # Makes the generated headers that these files may include, and compiles no more than that takes.
        if neighbours:
            bazel(
                "build", *quiet, "--show_result=0", "--output_groups=compilation_prerequisites_INTERNAL_", *neighbours
            )

    def of(self, path: Path) -> list[str]:
        """Headers, and the sources of other workspaces, get every include path that any target has."""
        if path in self._by_source:
            return self._by_source[path]
        return sorted({flag for flags in self._by_source.values() for flag in flags if not flag.startswith("-D")})

    def _translate(self, arguments: Iterator[str]) -> Iterator[str]:
        for argument in arguments:
            if argument in ("-iquote", "-isystem", "-I"):
                argument += next(arguments)
            kind = next((kind for kind in ("-iquote", "-isystem", "-I") if argument.startswith(kind)), None)
            folder = argument.removeprefix(kind or "")
            # What is not in the checkout becomes a system header, which clang-tidy passes over.
            if kind and folder.startswith("external/"):
                yield f"-isystem{self.output_base / folder}"
            elif kind and folder.startswith("bazel-out/"):
                yield f"-isystem{self.execution_root / folder}"
            elif kind or argument.startswith(("-std=", "-D")):
                yield argument


@functools.cache
def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


class Checker:
    def __init__(self, files: list[Path]) -> None:
        self._bazel = BazelFlags(files)
        self._programs = environment("lint") / "bin"
        gcc = environment("build")
        target = "x86_64-conda-linux-gnu"
        self._toolchain = ["-xc++", f"--target={target}", f"--gcc-toolchain={gcc}", f"--sysroot={gcc}/{target}/sysroot"]
        self._passed = cache("lint/clang-tidy")

    def scan(self, path: Path) -> Unit:
        peer = peers.FLAGS.get(str(path))
        # Warnings are left to the compiler.
        flags = [*self._toolchain, "-w", *(peer().compile if peer else self._bazel.of(path))]
        (clang,) = self._programs.glob("clang++-*")
        # If a header is missing, clang-tidy will say so.
        rule = subprocess.run([clang, *flags, "-M", path], capture_output=True, text=True).stdout
        return Unit(path, flags, [Path(name) for name in shlex.split(rule.replace("\\\n", ""))[1:]])

    def passes(self, unit: Unit) -> bool:
        command = [str(self._programs / "clang-tidy"), "--quiet", "--config-file=.clang-tidy", str(unit.path), "--"]
        command += unit.flags
        # Nothing in the key depends on where the checkout is.
        key = hashlib.sha256(repr(command).replace(str(self._bazel.output_base), "").encode())
        for path in (ROOT / ".clang-tidy", unit.path, *unit.includes):
            key.update(_digest(path))
        stamp = self._passed / key.hexdigest()
        if not stamp.exists():
            result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            if result.returncode != 0:
                print(result.stdout, end="", flush=True)
                return False
            stamp.touch()
        return True


def check(files: list[Path]) -> bool:
    """Returns whether all of `files` pass. They are relative to the checkout, which is the current folder."""
    try:
        checker = Checker(files)
    except subprocess.CalledProcessError:
        return False  # Bazel has said why.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        units = list(pool.map(checker.scan, [path for path in files if path.suffix == ".cc"]))
        # A header is checked as part of what includes it, or else by itself.
        covered = {path for unit in units for path in (unit.path, *unit.includes)}
        units += pool.map(checker.scan, [path for path in files if path not in covered])
        units.sort(key=lambda unit: len(unit.includes), reverse=True)  # The slowest first.
        return all(list(pool.map(checker.passes, units)))
