"""Runs both sides of every `test` block of the standard rules on TensorFlow."""

import re

import pytest
from google.protobuf import text_format

from tests import judge
from tests.binary import ROOT, graft
from tests.rules import values

EXACT_PASSES = ["cleanup", "arithmetic", "inference"]
PASSES = [*EXACT_PASSES, "fuse_kernels"]
FILES = {name: ROOT / "rules" / f"{name}.rules" for name in PASSES} | {
    "lower_ops": ROOT / "examples/rules/lower_ops.rules"
}
BLOCKS = [(name, test) for name, path in FILES.items() for test in re.findall(r"^test (\w+)", path.read_text(), re.M)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    graphs = tmp_path_factory.mktemp("graphs")
    graft("test", "--strict", "--graphs", graphs, *FILES.values())
    return graphs


@pytest.mark.parametrize(("name", "test"), BLOCKS)
def test_block(folder, name, test):
    before, after = (
        text_format.Parse((folder / f"{name}.{test}.{side}.pbtxt").read_text(), judge.GraphDef())
        for side in ("before", "after")
    )
    if before == after:
        assert re.search(rf"^test {test} {{[^}}]*=> unchanged", FILES[name].read_text(), re.M)
        return
    fetch = [node.name for node in before.node if node.name.startswith("results/")]
    values.assert_agree(before, after, fetch, edges=False, tolerance=1e-5, runs=2)
    if name in EXACT_PASSES:
        exact = judge.optimize(before, passes=name, fetch=fetch)
        if exact.report["rules"]:
            values.assert_agree(before, exact.graph, fetch, edges=True, runs=40)
            values.assert_agree(before, exact.graph, fetch, edges=False, runs=4)
