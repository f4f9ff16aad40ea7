"""examples/custom_optimizer builds from its own folder, where Graft is an external repository.

There every file of Graft has another path, so no object file can be shared. This analyses the whole binary, and
compiles only what that path could break. custom_optimizer_test runs the binary.
"""

import os
import subprocess
import sys
from pathlib import Path

# Out of the runfiles and into the checkout, since Bazel builds only there.
CHECKOUT = Path(__file__).resolve().parents[2]

# The libraries of Graft that compile a generated file, or that have a path among their flags.
AT_RISK = """
let all = deps(//:my_graft) in kind(cc_library, rdeps($all, kind(genrule, $all), 2) + attr(copts, location, $all))
"""


def bazel(*arguments):
    # This interpreter is in Graft's cache. A test's own HOME is empty.
    environment = os.environ | {"GRAFT_CACHE": str(Path(sys.prefix).parents[1])}
    command = [CHECKOUT / "tools/bazel", *arguments]
    return subprocess.check_output(command, cwd=CHECKOUT / "examples/custom_optimizer", env=environment, text=True)


def test_it_builds_from_its_own_folder():
    flags = ["--compilation_mode=fastbuild", "--symlink_prefix=/"]
    try:
        found = bazel("cquery", *flags, AT_RISK)
        libraries = [line.split()[0] for line in found.splitlines()]
        assert {"@graft//grammar:grammar", "@graft//schema:op_table"} <= set(libraries)
        bazel("build", *flags, "--output_groups=compilation_outputs", "//:division_externs", "//:spread", *libraries)
    finally:
        bazel("shutdown")
