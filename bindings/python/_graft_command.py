"""The wheel's `graft` command. It lies outside the package, so that starting it imports nothing."""

import _signal  # type: ignore[import-not-found]
import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "graft", "native", "bin", "graft")
    # `graft verify` runs TensorFlow, and this is the interpreter that it was installed for.
    os.environ.setdefault("GRAFT_PYTHON", sys.executable)
    # Python ignores these two, which the program would inherit.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    os.execv(program, ["graft", *sys.argv[1:]])
