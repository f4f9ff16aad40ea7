"""A benchmark's results, with whether each meets its target."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Judged:
    """A cell that has a target. The column's heading says what the target is."""

    text: str
    met: bool

    def __str__(self) -> str:
        return f"{self.text} {'(met)' if self.met else '**(not met)**'}"


Cell = str | int | float | Judged | None


def show(cell: Cell) -> str:
    """Times and ratios get three digits, or all of their whole ones."""
    if isinstance(cell, float) and abs(cell) < 99.95:
        return f"{cell:#.3g}"
    if isinstance(cell, int | float):
        return f"{cell:,.0f}"
    return "" if cell is None else str(cell)


def at_least(value: float, target: float | None, unit: str = "") -> Cell:
    """`target` is None in a row that the column's target does not cover."""
    return show(value) + unit if target is None else Judged(show(value) + unit, value >= target)


def at_most(value: float, target: float, unit: str = "") -> Judged:
    return Judged(show(value) + unit, value <= target)


def holds(condition: bool) -> Judged:
    return Judged("yes" if condition else "no", condition)


@dataclass
class Table:
    title: str
    rows: list[dict[str, Cell]] = field(default_factory=list)

    def add(self, row: dict[str, Cell]) -> None:
        """Adds a row of cells by their columns' headings. A column that it lacks is left blank."""
        self.rows.append(row)

    def verdicts(self) -> list[bool]:
        return [cell.met for row in self.rows for cell in row.values() if isinstance(cell, Judged)]

    def markdown(self) -> str:
        headings = list(dict.fromkeys(heading for row in self.rows for heading in row))
        lines = [headings, ["---"] * len(headings), *([show(row.get(name)) for name in headings] for row in self.rows)]
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
