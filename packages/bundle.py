"""Lays out the programs and libraries so that they run anywhere, and beside any other C++ in the process.

conda-forge has Abseil and RE2 only as shared libraries, which need a newer libstdc++ than many systems have. All those
are copied to lib/graft. TensorFlow brings other versions under the same names, so each copy gets a name of its own, and
so does each of its symbols.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

# Every Linux has these, and a process can have only one C library and one unwinder. A sanitizer's runtime is
# preloaded by the tests of a sanitized build.
SYSTEM = re.compile(r"(ld-linux-x86-64|libc|libdl|libgcc_s|libm|libpthread|librt|libasan|libubsan)\.so")


def binutils(tool: str, *arguments: str | Path) -> str:
    return subprocess.check_output([f"x86_64-conda-linux-gnu-{tool}", *arguments], text=True)


def dynamic_entries(binary: Path, tag: str) -> list[str]:
    return re.findall(rf"\((?:{tag})\).*\[(.*)\]", binutils("readelf", "--dynamic", binary))


def borrowed_libraries(own: list[Path]) -> dict[str, Path]:
    """The build environment's libraries that `own` need, directly or not, by their sonames."""
    paths = [path for binary in own for path in dynamic_entries(binary, "RPATH|RUNPATH")]
    folders = [Path(folder) for path in paths for folder in path.split(":") if folder.startswith("/")]
    found: dict[str, Path] = {}
    pending = list(own)
    while pending:
        for name in dynamic_entries(pending.pop(), "NEEDED"):
            if name not in found and not SYSTEM.match(name) and all(name != binary.name for binary in own):
                found[name] = next(folder / name for folder in folders if (folder / name).exists())
                pending.append(found[name])
    return found


def defined_symbols(library: Path) -> set[str]:
    lines = binutils("nm", "--dynamic", "--defined-only", "--format=posix", library).splitlines()
    # Type A is the name of a version.
    return {name.partition("@")[0] for name, kind, *_ in map(str.split, lines) if kind != "A"}


def private_name(soname: str) -> str:
    return "libgraft-" + soname.removeprefix("lib")


def bundle(own: list[Path], output: Path, patchelf: Path, licenses: set[str]) -> None:
    borrowed = borrowed_libraries(own)
    for name in borrowed:
        if not any(name.startswith(f"lib{licensed}") for licensed in licenses):
            raise SystemExit(f"error: {name} would be bundled, but packages/licenses has no licence for it")
    places = {output / "lib/graft" / private_name(name): source for name, source in borrowed.items()}
    places |= {output / ("lib" if source.suffix == ".so" else "bin") / source.name: source for source in own}
    symbols = sorted(set().union(*map(defined_symbols, borrowed.values())))

    with tempfile.NamedTemporaryFile("w") as renames:
        renames.writelines(f"{symbol} graft{symbol}\n" for symbol in symbols)
        renames.flush()
        for place, source in places.items():
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, place)
            place.chmod(0o755)
            binutils("strip", "--strip-unneeded", place)
            needed = dynamic_entries(place, "NEEDED")
            folders = [output / "lib/graft"] + [output / "lib"] * any(name.startswith("libgraft") for name in needed)
            rpath = ":".join(f"$ORIGIN/{os.path.relpath(folder, place.parent)}" for folder in folders)
            edits = [["--rename-dynamic-symbols", renames.name], ["--set-rpath", rpath]]
            edits[1] += [
                word for name in needed if name in borrowed for word in ("--replace-needed", name, private_name(name))
            ]
            if source not in own:
                edits[1] += ["--set-soname", place.name]
            for edit in edits:
                subprocess.run([patchelf, *edit, place], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--patchelf", type=Path, required=True)
    parser.add_argument("--binaries", type=Path, nargs="+", required=True)
    parser.add_argument("--licenses", type=Path, nargs="+", required=True)
    arguments = parser.parse_args()
    bundle(arguments.binaries, arguments.output, arguments.patchelf, {path.stem for path in arguments.licenses})


if __name__ == "__main__":
    main()
