"""Validation and test text. No line of it is dropped, cut or passed through the vocabulary."""

from dataclasses import dataclass, replace
from pathlib import Path

from denoisemt.corpus.aligned import read_pairs
from denoisemt.corpus.settings import DataSettings, Split
from denoisemt.corpus.sources import locate


@dataclass(frozen=True)
class Direction:
    source: str
    target: str
    source_file: str
    sources: list[str]
    references: list[str]

    @property
    def name(self) -> str:
        return f"{self.source}-{self.target}"

    def first(self, lines: int | None) -> "Direction":
        return replace(self, sources=self.sources[:lines], references=self.references[:lines])


def read_directions(data: DataSettings, split: Split, cache: Path) -> list[Direction]:
    """Both directions of every corpus that has this split."""
    directions = []
    for entry in data.parallel:
        if files := entry.files(split):
            sources = locate(data.root, files, cache)
            sides = [list(side) for side in zip(*read_pairs(*sources), strict=True)]
            directions += [
                Direction(
                    entry.languages[a], entry.languages[b], sources[a].name, sides[a], sides[b]
                )
                for a, b in ((0, 1), (1, 0))
            ]
    return directions
