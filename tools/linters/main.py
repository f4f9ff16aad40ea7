"""Runs clang-format, clang-tidy, buildifier, ruff, mypy and shellcheck, each on the files that it applies to."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tools.linters import clang_tidy
from tools.workspace import ROOT, cache, environment

# The build uses Bazel's own C++ and shell rules, as loading them from rules_cc or rules_shell needs the network.
BUILDIFIER_WARNINGS = "-warnings=" + ",".join(
    f"-native-{rule}" for rule in ("cc-binary", "cc-common", "cc-info", "cc-library", "cc-test", "sh-binary", "sh-test")
)


@dataclass(frozen=True)
class Linter:
    name: str
    applies_to: Callable[[Path], bool]
    passes: Callable[[list[Path]], bool]


def is_cpp(path: Path) -> bool:
    return path.suffix in (".cc", ".h")


def is_starlark(path: Path) -> bool:
    return path.name in ("BUILD", "WORKSPACE") or path.suffix in (".BUILD", ".bzl")


def is_python(path: Path) -> bool:
    return path.suffix == ".py"


def is_python_source(path: Path) -> bool:
    return is_python(path) and "tests" not in path.parts and not path.stem.endswith("_test")


def is_shell(path: Path) -> bool:
    return path.suffix == ".sh" or (not path.suffix and path.read_bytes().startswith(b"#!/usr/bin/env bash"))


def command(program: str, *arguments: str) -> Callable[[list[Path]], bool]:
    return lambda files: subprocess.call([environment("lint") / "bin" / program, *arguments, *files]) == 0


def mypy(files: list[Path]) -> bool:
    python = environment("tensorflow") / "bin/python"  # For NumPy's types.
    return command("mypy", f"--python-executable={python}", f"--cache-dir={cache('lint/mypy')}")(files)


def linters(fix: bool) -> list[Linter]:
    def either(fixing: list[str], checking: list[str]) -> list[str]:
        return fixing if fix else checking

    buildifier = either(["-mode=fix", "-lint=fix"], ["-mode=check", "-lint=warn"])
    return [
        Linter("clang-format", is_cpp, command("clang-format", *either(["-i"], ["--dry-run", "--Werror"]))),
        Linter("buildifier", is_starlark, command("buildifier", *buildifier, BUILDIFIER_WARNINGS)),
        Linter("ruff", is_python, command("ruff", "check", "--quiet", "--no-cache", *either(["--fix"], []))),
        Linter("ruff-format", is_python, command("ruff", "format", "--quiet", "--no-cache", *either([], ["--diff"]))),
        Linter("mypy", is_python_source, mypy),
        Linter("shellcheck", is_shell, command("shellcheck")),
        Linter("clang-tidy", is_cpp, clang_tidy.check),
    ]


def files_under(paths: list[Path]) -> list[Path]:
    """Returns the files that git tracks or would track, relative to the checkout."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *map(str, paths)]
    names = subprocess.check_output(listing, text=True).split("\0")
    return sorted({path for path in map(Path, names) if path.is_file() and not path.is_symlink()})


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="files or folders; by default, all")
    parser.add_argument("--fix", action="store_true", help="format the files, and apply ruff's and buildifier's fixes")
    names = [linter.name for linter in linters(fix=False)]
    parser.add_argument("--skip", action="append", default=[], choices=names, help="leave a linter out")
    arguments = parser.parse_args()
    paths = [path.resolve() for path in arguments.paths]
    os.chdir(ROOT)
    for path in paths:
        if not path.is_relative_to(ROOT) or not files_under([path]):
            parser.error(f"the checkout has no source file at {path}")

    files = files_under(paths)
    failed = False
    for linter in linters(arguments.fix):
        selected = [path for path in files if linter.applies_to(path)]
        if selected and linter.name not in arguments.skip:
            start = time.monotonic()
            passed = linter.passes(selected)
            failed |= not passed
            verdict = "PASSED" if passed else "FAILED"
            print(f"{linter.name} on {len(selected)} files {verdict} in {time.monotonic() - start:.1f}s", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
