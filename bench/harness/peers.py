"""Builds and runs the programs in bench/peers.

They are not Bazel targets: each links another Protobuf or C++ library than Graft does, and `bazel test //...` should
need neither.
"""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.workspace import ROOT, cache, environment


@dataclass(frozen=True)
class Flags:
    compile: list[str]
    link: list[str]


def _flags(prefix: Path, includes: list[Path], libraries: list[str]) -> Flags:
    return Flags(
        compile=["-std=c++17", "-O2", "-DNDEBUG", *(f"-isystem{path}" for path in [*includes, prefix / "include"])],
        # TensorFlow registers its ops as its library loads, though no symbol of theirs is named.
        link=[f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-Wl,--no-as-needed", *(f"-l{x}" for x in libraries)],
    )


def _grappler() -> Flags:
    prefix = environment("tensorflow")
    abseil = sorted(path.stem.removeprefix("lib") for path in prefix.glob("lib/libabsl_*.so"))
    includes = list(prefix.glob("lib/python3.??/site-packages/tensorflow/include"))
    return _flags(prefix, includes, ["tensorflow_cc", "tensorflow_framework", "protobuf", *abseil])


def _mlir() -> Flags:
    return _flags(environment("mlir"), [], [":libMLIR.so.21.1", "LLVM-21"])


# By source file, relative to the checkout.
FLAGS: dict[str, Callable[[], Flags]] = {"bench/peers/grappler.cc": _grappler, "bench/peers/mlir.cc": _mlir}


def build(name: str) -> Path:
    """Returns the program made from bench/peers/NAME.cc, compiling it if its source or its flags have changed."""
    source = f"bench/peers/{name}.cc"
    flags = FLAGS[source]()
    command = [str(environment("build") / "bin/x86_64-conda-linux-gnu-g++"), *flags.compile, source, *flags.link]
    digest = hashlib.sha256((ROOT / source).read_bytes() + repr(command).encode()).hexdigest()[:12]
    program = cache("bench/peers") / f"{name}-{digest}"
    if not program.exists():
        print(f"Compiling {source} (first use only)", file=sys.stderr)
        partial = program.with_suffix(f".{os.getpid()}")
        subprocess.run([*command, "-o", partial], cwd=ROOT, check=True)
        partial.rename(program)
    return program


def run(name: str, flags: Mapping[str, object], timeout: float | None = None) -> dict[str, Any]:
    """Runs a peer, and returns the JSON that it prints."""
    command = [str(build(name)), *(f"--{flag}={value}" for flag, value in flags.items())]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=True, timeout=timeout).stdout)
