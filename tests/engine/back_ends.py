"""Runs one rule file as generated code and as loaded text."""

import subprocess
from pathlib import Path

from tests.binary import built


def _optimize(binary: str, rules: Path, graph: Path, *flags: object) -> tuple[bytes, str]:
    output = graph.with_name("out.pb")
    command = [built(binary), "optimize", graph, "-o", output, "--passes", rules.stem, *flags]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr
    return output.read_bytes(), "\n".join(line for line in result.stderr.splitlines() if line.startswith("rewrite "))


def run_loaded(rules: Path, graph: Path, *flags: object) -> tuple[bytes, str]:
    """The GraphDef that the interpreter writes, and what `--trace` printed."""
    return _optimize("graft", rules, graph, "--rules", rules, *flags)


def run_both(rules: Path, graph: Path, *flags: object) -> tuple[bytes, str]:
    """The same, after checking that the generated code of that file gives it too."""
    loaded = run_loaded(rules, graph, *flags)
    assert _optimize("tests/engine/graft_with_generated_rules", rules, graph, *flags) == loaded
    return loaded
