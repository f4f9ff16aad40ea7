"""What one optimization did."""

from typing import Any


class Report(dict[str, Any]):
    """The JSON of `graft optimize --report`. Printing it gives the summary for people."""

    summary = ""

    def __str__(self) -> str:
        return self.summary

    @property
    def nodes_before(self) -> int:
        return self["nodes_before"]

    @property
    def nodes_after(self) -> int:
        return self["nodes_after"]

    @property
    def rules(self) -> dict[str, int]:
        """How often each rule fired."""
        return self["rules"]

    @property
    def notes(self) -> list[str]:
        return self["notes"]


def has_rebatched(report: Report) -> bool:
    return any(entry["name"] == "rebatch" and entry["rewrites"] for entry in report["passes"])
