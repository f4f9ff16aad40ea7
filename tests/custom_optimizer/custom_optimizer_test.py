"""Builds examples/custom_optimizer, a workspace that depends on Graft, and runs its binary."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tests import judge

# Out of the runfiles and into the checkout, since Bazel builds only there.
CHECKOUT = Path(__file__).resolve().parents[2]
WORKSPACE = CHECKOUT / "examples/custom_optimizer"


@pytest.fixture(scope="module")
def my_graft(tmp_path_factory):
    """A script that runs the binary. It compiles Graft again, so without optimization and into Graft's cache."""
    script = tmp_path_factory.mktemp("build") / "my_graft"
    flags = ["--compilation_mode=fastbuild", "--host_compilation_mode=fastbuild", "--symlink_prefix=/"]
    # This interpreter is in that cache too. A test's own HOME is empty.
    environment = os.environ | {"GRAFT_CACHE": str(Path(sys.prefix).parents[1])}
    command = [CHECKOUT / "tools/bazel", "--batch", "run", *flags, f"--script_path={script}", "//:my_graft"]
    subprocess.run(command, cwd=WORKSPACE, env=environment, check=True)
    return script


def optimize(my_graft, folder, *flags):
    """Returns the result and the counts of rules, once TensorFlow agrees with the former."""
    with tf.Graph().as_default() as graph:
        x = tf.raw_ops.Placeholder(dtype=tf.float32, name="x")
        tf.subtract(x / 4, x / 3, name="y")
    source, output, report = folder / "in.pb", folder / "out.pb", folder / "report.json"
    source.write_bytes(graph.as_graph_def().SerializeToString())
    subprocess.run([my_graft, "optimize", source, "-o", output, "--report", report, *flags], check=True)
    optimized = judge.GraphDef.FromString(output.read_bytes())
    feed = {"x": np.float32([1, -7, 1e-37, np.inf])}
    judge.assert_same(judge.run(graph.as_graph_def(), ["y"], feed), judge.run(optimized, ["y"], feed))
    return optimized, json.loads(report.read_text())["rules"]


@pytest.mark.parametrize("flags", [[], ["--rules", WORKSPACE / "division.rules"]], ids=["compiled", "loaded"])
def test_its_rule_calls_its_extern_by_default(my_graft, tmp_path, flags):
    optimized, rules = optimize(my_graft, tmp_path, *flags)
    assert rules["MultiplyByReciprocal"] == 1
    assert [judge.count_ops(optimized, op) for op in ("Mul", "RealDiv")] == [1, 1]


def test_its_pass_runs_by_name(my_graft, tmp_path):
    optimized, rules = optimize(my_graft, tmp_path, "--passes", "default,spread:gpus=2")
    assert rules["PlaceOnGpu"] == len(optimized.node)
    assert {node.device for node in optimized.node} == {"/device:GPU:0", "/device:GPU:1"}


def test_its_rule_tests_pass(my_graft):
    subprocess.run([my_graft, "test", WORKSPACE / "division.rules"], check=True)


@pytest.mark.parametrize(
    ("passes", "error"),
    [
        ("spread", "pass 'spread': gpus must be a positive integer"),
        ("spread:gpu=2", "pass 'spread' has no option 'gpu'; did you mean 'gpus'?"),
        ("spread:gpus", "pass 'spread' needs a value for 'gpus', as in gpus=VALUE"),
        ("spread:gpus=1:gpus=2", "pass 'spread' is given 'gpus' twice"),
    ],
)
def test_a_bad_option_is_bad_usage(my_graft, passes, error):
    command = [my_graft, "optimize", "unread.pb", "-o", "unwritten.pb", "--passes", passes]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (2, f"error: --passes: {error}\n")
