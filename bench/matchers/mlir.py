"""Writes a workload for MLIR, and times MLIR's greedy driver on it through bench/peers/mlir.cc."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.harness import peers
from bench.harness.synthetic import Node
from bench.matchers.workloads import Rule, Workload


@dataclass(frozen=True)
class Result:
    """The best figures of several runs in one process."""

    rewrites: int
    nodes_after: int
    load_ms: float
    rewrite_ms: float


def _operation(position: int, node: Node) -> str:
    operands = ", ".join(f"%{source}" for source in node.inputs)
    attrs = ", ".join(f"{key} = {value} : f32" for key, value in node.attrs.items())
    types = ", ".join("f32" for _ in node.inputs)
    return f'%{position} = "bench.{node.op}"({operands}) {{{attrs}}} : ({types}) -> f32\n'


def _pdl_pattern(rule: Rule, check_uses: bool) -> str:
    def operation(op: str, prefix: str, positions: range, attrs: str = "") -> str:
        operands = ", ".join(f"%{prefix}{i}" for i in positions)
        types = ", ".join("!pdl.value" for _ in positions)
        return f'pdl.operation "bench.{op}"({operands} : {types}) {attrs} -> (%type : !pdl.type)'

    every = range(len(rule.inner))
    lines = ["pdl.pattern : benefit(1) {", "%type = pdl.type"]
    for i, op in enumerate(rule.inner):
        attrs = ""
        if i == 0 and rule.alpha_below is not None:
            attrs = '{"alpha" = %alpha}'
            lines += ["%alpha = pdl.attribute", f"%limit = pdl.attribute = {rule.alpha_below} : f32"]
            lines += ['pdl.apply_native_constraint "is_below"(%alpha, %limit : !pdl.attribute, !pdl.attribute)']
        lines += [f"%x{i} = pdl.operand", f"%inner{i} = {operation(op, 'x', range(i, i + 1), attrs)}"]
        lines += [f"%value{i} = pdl.result 0 of %inner{i}"]
        if check_uses:
            lines += [f'pdl.apply_native_constraint "has_one_use"(%inner{i} : !pdl.operation)']
    lines += [f"%root = {operation(rule.root, 'value', every)}", "pdl.rewrite %root {"]
    lines += [f"%new = {operation(rule.result, 'x', every)}", "pdl.replace %root with %new"]
    lines += [*(f"pdl.erase %inner{i}" for i in every), "}", "}"]
    return "\n".join(lines) + "\n"


def rewrite(workload: Workload, scratch: Path, *, runs: int) -> tuple[Result, Result]:
    """Returns the results of C++ patterns and of PDL bytecode."""
    nodes = workload.graph()
    graph, table, pdl = scratch / "graph.mlir", scratch / "rules.json", scratch / "rules.mlir"
    graph.write_text("".join(_operation(position, node) for position, node in enumerate(nodes)))
    table.write_text(json.dumps([asdict(rule) for rule in workload.rules]))
    # A native call costs the bytecode time, so it is left out where no node is shared.
    inputs = [source for node in nodes for source in node.inputs]
    shared = len(set(inputs)) < len(inputs)
    pdl.write_text("".join(_pdl_pattern(rule, shared) for rule in workload.rules))
    native, bytecode = (Result(**peers.run("mlir", {"graph": graph, "rules": x, "runs": runs})) for x in (table, pdl))
    return native, bytecode
