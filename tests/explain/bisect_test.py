"""`--max-rewrites` and `--trace` narrow a bad result down to one rewrite, in any pass."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tests import judge
from tests.binary import graft
from tests.explain.asking import build, save


def run(arguments, *flags):
    """The output, and the lines of the trace."""
    printed = graft("optimize", *arguments, "-o", "out.pb", *flags).stderr
    return Path("out.pb").read_bytes(), [line for line in printed.splitlines() if line.startswith("rewrite ")]


def first_of_each_rule(trace):
    return {line.split()[2]: number for number, line in reversed(list(enumerate(trace, 1)))}


PIPELINES = {
    "frozen": [
        "--approximate",
        "--fetch=Identity",
        "--passes=default,layout:target=nchw,layout:target=nhwc,fuse_kernels",
    ],
    "train": [],
    "dataset": ["--passes=hoist_random:reseed=true,parallelize_maps,default,rebatch:num_workers=2"],
}


@pytest.mark.parametrize("name", PIPELINES)
def test_each_limit_makes_a_prefix_of_the_rewrites(real_graphs, name):
    arguments = [*save(real_graphs[name]), *PIPELINES[name]]
    whole, trace = run(arguments, "--trace")
    assert run(arguments)[0] == whole == run(arguments, f"--max-rewrites={len(trace)}")[0]
    firsts = first_of_each_rule(trace)
    assert len(firsts) >= 5
    for rule, number in firsts.items():
        written, made = run(arguments, "--trace", f"--max-rewrites={number}")
        assert made == trace[:number]
        assert written != run(arguments, f"--max-rewrites={number - 1}")[0], rule


def test_each_limit_gives_a_graph_that_runs(real_graphs):
    graph = real_graphs["frozen"]
    arguments = [*save(graph), "--approximate", "--fetch=Identity", "--passes=default,fuse_kernels"]
    feed = {"x": np.random.default_rng(0).standard_normal((2, 8, 8, 3), np.float32)}
    expected = judge.run(graph, ["Identity"], feed)
    for number in first_of_each_rule(run(arguments, "--trace")[1]).values():
        written = judge.GraphDef.FromString(run(arguments, f"--max-rewrites={number}")[0])
        judge.assert_same(expected, judge.run(written, ["Identity"], feed), 1e-3)


def test_bisection_finds_the_wrong_rewrite():
    def define(x):
        for _ in range(6):
            x = tf.cos(tf.identity(x) * 1.0)
        x = tf.tan(tf.identity(tf.exp(x)), name="victim")
        return tf.cos(x * 1.0) + tf.cos(x) + x

    graph = build(define)
    arguments = save(graph, "rule Wrong { Tan(Exp(x)) => Exp(x) }")
    feed = {"x": np.ones((2, 3), np.float32)}
    expected = judge.run(graph, ["out"], feed)
    good, bad = 0, len(run(arguments, "--trace")[1])
    while bad - good > 1:
        middle = (good + bad) // 2
        written = judge.GraphDef.FromString(run(arguments, f"--max-rewrites={middle}")[0])
        good, bad = (middle, bad) if np.array_equal(expected, judge.run(written, ["out"], feed)) else (good, middle)
    summary = graft("optimize", *arguments, "-o", "out.pb", f"--max-rewrites={bad}").stderr
    assert f"the last was rewrite {bad}: Wrong at victim (Tan)" in summary
