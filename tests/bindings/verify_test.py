"""`graft verify`, as the wheel installs it."""

from pathlib import Path

import tensorflow as tf

from tests.binary import ROOT
from tests.bindings.installed import COMPILER, VENV, run


def test_it_finds_tensorflow_and_loads_a_compiled_op_library(tmp_path):
    flags = ["-shared", "-fPIC", f"-isystem{tf.sysconfig.get_include()}", *tf.sysconfig.get_link_flags()]
    run(COMPILER, ROOT / "tests/bindings/twice_op.c", *flags, "-o", tmp_path / "twice.so")
    (tmp_path / "ops.pbtxt").write_text(
        'op { name: "Twice" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } }'
    )
    (tmp_path / "my.rules").write_text(
        'import "ops.pbtxt"\n'
        "rule Sum { AddV2(x, x, T = float) => Twice(x) }\n"
        "rule Product { Mul(x, x, T = float) => Twice(x) }\n"
    )
    command = [VENV / "bin/graft", "verify", "my.rules", "--kernels", "twice.so", "--cases", "4"]
    # Only the wheel's own interpreter can then find TensorFlow, as there is no other on the PATH.
    output = run(*command, cwd=tmp_path, status=1, PATH=tmp_path, PYTHONPATH=Path(tf.__file__).parents[1]).stdout
    assert "ok Sum" in output and "WRONG Product: the values differ" in output
