"""Runs clang-tidy on every core, with Bazel's flags, and remembers which inputs have passed."""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.harness import peers
from tools.workspace import ROOT, bazel, cache, environment

# Most files include most of these, and parsing them would be over half of clang-tidy's time.
PRECOMPILED = """
algorithm array cmath deque filesystem functional map memory optional ranges set span string string_view vector
absl/container/flat_hash_map.h absl/container/flat_hash_set.h absl/container/inlined_vector.h absl/status/statusor.h
absl/strings/str_cat.h absl/strings/str_join.h absl/strings/str_split.h fmt/format.h
"""


@dataclass(frozen=True)
class Unit:
    """A file that clang-tidy is run on."""

    path: Path
    command: list[str]
    includes: list[Path]  # All that it reads, itself too.
    stamp: Path  # Exists once the command has passed on these very inputs.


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
        """Headers, and other workspaces' sources, get every target's include paths and the macros that all share."""
        if path in self._by_source:
            return self._by_source[path]
        each = [set(flags) for flags in self._by_source.values()]
        return sorted(set.intersection(*each) | {flag for flag in set.union(*each) if not flag.startswith("-D")})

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
        programs = environment("lint") / "bin"
        (self._clang,) = programs.glob("clang++-*")
        self._tidy = [str(programs / "clang-tidy"), "--quiet", "--config-file=.clang-tidy"]
        gcc = environment("build")
        target = "x86_64-conda-linux-gnu"
        self._toolchain = ["-xc++", f"--target={target}", f"--gcc-toolchain={gcc}", f"--sysroot={gcc}/{target}/sysroot"]
        self._passed = cache("lint/clang-tidy")

    def _flags(self, path: Path) -> list[str]:
        peer = peers.FLAGS.get(str(path))
        # Warnings are left to the compiler.
        return [*self._toolchain, "-w", *(peer().compile if peer else self._bazel.of(path))]

    def scan(self, path: Path) -> Unit:
        flags = self._flags(path)
        # If a header is missing, clang-tidy will say so.
        rule = subprocess.run([self._clang, *flags, "-M", path], capture_output=True, text=True).stdout
        includes = [Path(name) for name in shlex.split(rule.replace("\\\n", ""))[1:]]
        command = [*self._tidy, str(path), "--", *flags]
        # Nothing in the key depends on where the checkout is.
        key = hashlib.sha256(repr(command).replace(str(self._bazel.output_base), "").encode())
        for read in (ROOT / ".clang-tidy", path, *includes):
            key.update(_digest(read))
        return Unit(path, command, includes, self._passed / key.hexdigest())

    def precompile(self, folder: Path) -> Path:
        header, precompiled = folder / "libraries.h", folder / "libraries.pch"
        header.write_text("".join(f"#include <{name}>\n" for name in PRECOMPILED.split()))
        flags = [*self._flags(header), "-xc++-header", "-fpch-instantiate-templates"]
        subprocess.run([self._clang, *flags, header, "-o", precompiled], check=True)
        return precompiled


def _passes(precompiled: Path, unit: Unit) -> bool:
    # The peers are built against other versions of the libraries.
    flags = [] if str(unit.path) in peers.FLAGS else ["-include-pch", str(precompiled)]
    result = subprocess.run([*unit.command, *flags], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
        return False
    unit.stamp.touch()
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
        units = [unit for unit in units if not unit.stamp.exists()]
        if not units:
            return True
        units.sort(key=lambda unit: len(unit.includes), reverse=True)  # The slowest first.
        with tempfile.TemporaryDirectory() as folder:
            return all(list(pool.map(functools.partial(_passes, checker.precompile(Path(folder))), units)))
