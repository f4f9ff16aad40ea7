"""The wheel's `graft` command. It lies outside the package, so that starting it imports nothing."""

import _signal  # type: ignore[import-not-found]
import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "graft", "native", "bin", "graft")
    if sys.argv[1:2] == ["verify"]:
        import importlib.util

        # With no TensorFlow here, as under pipx, the program looks for one elsewhere.
        if importlib.util.find_spec("tensorflow") is not None:
            os.environ.setdefault("GRAFT_PYTHON", sys.executable)
    # Python ignores these two, which the program would inherit.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    os.execv(program, ["graft", *sys.argv[1:]])
