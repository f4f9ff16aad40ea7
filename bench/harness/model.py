"""A GraphDef on disk together with what it takes to run it. Importing this does not import TensorFlow."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Model:
    """The files `STEM.pb`, `STEM.fetch` and `STEM.npz`."""

    stem: Path

    @property
    def name(self) -> str:
        return self.stem.name

    @property
    def graph(self) -> Path:
        return self.stem.with_suffix(".pb")

    @property
    def fetch_list(self) -> Path:
        """The output nodes, separated by commas as `--fetch` takes them."""
        return self.stem.with_suffix(".fetch")

    @property
    def values(self) -> Path:
        """An array for each Placeholder and each variable, by node name."""
        return self.stem.with_suffix(".npz")

    @property
    def fetch(self) -> list[str]:
        return self.fetch_list.read_text().split(",")
