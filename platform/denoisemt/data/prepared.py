"""A prepared corpus: a folder of token ids and held-out text, which needs no `datasets`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoisemt.base.migrate import current_manifest
from denoisemt.base.storage.files import read_versioned
from denoisemt.data.heldout import Direction, load_directions
from denoisemt.data.settings import Split
from denoisemt.data.vocabulary import Vocabulary

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Side:
    """The sentences of one language of one corpus, memory-mapped."""

    language: str
    tokens: NDArray[np.int32]
    offsets: NDArray[np.int64]  # [sentences + 1]

    @staticmethod
    def paths(folder: Path, corpus: int, language: str) -> tuple[Path, Path]:
        return folder / f"{corpus}.{language}.tokens", folder / f"{corpus}.{language}.offsets"

    @classmethod
    def open(cls, folder: Path, corpus: int, language: str) -> "Side":
        tokens, offsets = cls.paths(folder, corpus, language)
        # A plain view slices faster than a memmap.
        return cls(
            language,
            np.asarray(np.memmap(tokens, "<i4", "r")),
            np.asarray(np.memmap(offsets, "<i8", "r")),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def sentence(self, row: int) -> list[int]:
        tokens: list[int] = self.tokens[self.offsets[row] : self.offsets[row + 1]].tolist()
        return tokens

    def lengths(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.offsets[rows + 1] - self.offsets[rows]


class PreparedCorpus:
    def __init__(self, folder: Path) -> None:
        manifest = current_manifest(read_versioned(folder / "manifest.json", FORMAT_VERSION))
        self.folder = folder
        self.lexicon = folder / "lexicon"  # exists only if a recipe has induced one
        self.statistics = folder / "statistics"  # likewise
        self.vocabulary = Vocabulary.read(folder / "tokenizer.json", manifest["languages"])
        self.counts: list[dict[str, Any]] = manifest["counts"]
        self.fingerprints: dict[str, str] = manifest["fingerprints"]
        self.findings: dict[str, list[str]] = manifest["findings"]  # see `check_sources`
        self._held_out: list[str] = manifest["held_out"]
        self.training = [
            (Side.open(folder, index, first), Side.open(folder, index, second))
            for index, (first, second) in enumerate(manifest["training"])
        ]
        self.monolingual = [
            Side.open(folder, index, language)
            for index, language in enumerate(manifest["monolingual"], len(self.training))
        ]

    def token_counts(self) -> NDArray[np.int64]:
        """Return [languages, vocabulary] counts of the tokens in the training text."""
        counts: NDArray[np.int64] = np.load(self.folder / "token_counts.npy")
        return counts

    def round_trip_lines(self) -> dict[str, list[str]]:
        """Return the monolingual validation text, by language."""
        lines: dict[str, list[str]] = json.loads((self.folder / "round_trip.json").read_bytes())
        return lines

    def directions(self, split: Split) -> list[Direction]:
        return load_directions(self.folder / f"{split}.json")

    def held_out(self) -> list[Direction]:
        """Return the validation sets that were taken from training text."""
        return [each for each in self.directions("valid") if each.name in self._held_out]
