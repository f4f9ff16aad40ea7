"""Builds small graphs, and asks `graft explain` about them in the current folder."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from tests import judge
from tests.binary import graft


def build(define: Callable[[tf.Tensor], Any], shape: Any = (2, 3)) -> judge.GraphDef:
    """`define` gets the placeholder `x`. `out` is a Sin of what it returns."""
    with tf.Graph().as_default() as graph:
        tf.sin(define(tf.raw_ops.Placeholder(dtype=tf.float32, shape=shape, name="x")), name="out")
    return graph.as_graph_def()


def save(graph: judge.GraphDef, rules: str | None = None) -> list[str]:
    """Returns the arguments that name the files. The rules are the pass `my`."""
    Path("in.pb").write_bytes(graph.SerializeToString())
    if rules is None:
        return ["in.pb"]
    Path("my.rules").write_text(rules)
    return ["in.pb", "--rules", "my.rules"]


def times_fired(answer: str) -> int:
    """As the first line has it."""
    found = re.match(r"[^\n]*\) fires (once|\d+ times)", answer)
    return 0 if found is None else 1 if found[1] == "once" else int(found[1].split()[0])


def counts(*arguments: object) -> dict[str, int]:
    """How often `graft optimize` fires each rule."""
    graft("optimize", *arguments, "-o", "out.pb", "--report", "report.json")
    return dict(json.loads(Path("report.json").read_text())["rules"])


def explain(graph: judge.GraphDef, rules: str | None, *flags: str, rule: str = "R", node: str | None = None) -> str:
    """The answer. One about the whole model is checked against `graft optimize`."""
    arguments = [*save(graph, rules), *flags]
    if node is not None:
        return graft("explain", *arguments, "--rule", rule, "--node", node).stdout
    answer = graft("explain", *arguments, "--rule", rule).stdout
    if rule[0].isupper():
        assert times_fired(answer) == counts(*arguments).get(rule, 0), answer
    return answer


def first_miss(answer: str) -> str:
    return answer.split("\n\n")[1]


def underlined(miss: str) -> str:
    """The part of the quoted line that the caret marks."""
    found = re.search(r"^(.*)\n( *)(\^~*)$", miss, re.MULTILINE)
    assert found is not None, miss
    return found[1][len(found[2]) :][: len(found[3])]
