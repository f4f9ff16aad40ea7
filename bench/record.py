"""Puts a benchmark's tables into docs/performance.md, and draws the page's chart anew."""

import re

from bench import chart
from bench.harness.table import Table
from tools.workspace import ROOT

PAGE = ROOT / "docs/performance.md"


def record(name: str, tables: list[Table]) -> None:
    """Replaces the tables that follow the benchmark's marker."""
    marker = f"<!-- bench/run {name} -->\n"
    before, found, after = PAGE.read_text().partition(marker)
    if not found:
        raise SystemExit(f"error: {PAGE} has no line {marker.strip()} to put the tables after")
    after = re.sub(r"\A(\n### .*\n\n(\|.*\n)+)*", "", after)
    page = before + marker + "".join(f"\n{table.markdown()}" for table in tables) + after
    PAGE.write_text(page)
    PAGE.with_suffix(".svg").write_text(chart.draw(list(chart.speedups(page))))
