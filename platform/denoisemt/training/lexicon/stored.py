"""The lexicon as a folder: a readable word list for each direction, and the tokens' vectors."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from safetensors.torch import load_file, save_file
from torch import Tensor

from denoisemt.base.storage.files import write_json, write_text
from denoisemt.data.lines import read_lines
from denoisemt.data.normalisation import normalise

CHOICES = "choices.json"
VECTORS = "vectors.safetensors"


@dataclass(frozen=True)
class Lexicon:
    entries: dict[str, dict[str, str]]  # by source language, commonest word first
    choices: dict[str, dict[str, dict[str, float]]]  # the same, with weighted alternatives
    vectors: Tensor  # [2, vocabulary, size], in one space; zero for a token that has none

    def save(self, folder: Path) -> None:
        for language, path in _paths(folder, list(self.entries)).items():
            write_text(path, "".join(f"{a}\t{b}\n" for a, b in self.entries[language].items()))
        write_json(folder / CHOICES, self.choices)
        save_file({"vectors": self.vectors.half()}, folder / VECTORS)

    @classmethod
    def read(cls, folder: Path, languages: Sequence[str]) -> "Lexicon":
        entries = {
            language: dict(line.split("\t") for line in read_lines(path))
            for language, path in _paths(folder, languages).items()
        }
        choices = json.loads((folder / CHOICES).read_bytes())
        return cls(entries, choices, load_file(folder / VECTORS)["vectors"].float())

    def substitute(self, words: str, source: str) -> str:
        """Word by word, of normalised text. A word with no entry stays as it is."""
        return " ".join(self.entries[source].get(word, word) for word in words.split(" "))

    def sample(self, words: str, source: str, random: Random) -> str:
        """As `substitute`, but `the` is now `le` and now `la`, as in real text."""
        choices = self.choices[source]
        return " ".join(
            random.choices([*choices[word]], [*choices[word].values()])[0]
            if word in choices
            else self.substitute(word, source)
            for word in words.split(" ")
        )

    def translate(self, lines: Sequence[str], source: str, target: str) -> list[str]:
        return [self.substitute(normalise(line), source) for line in lines]


def _paths(folder: Path, languages: Sequence[str]) -> dict[str, Path]:
    first, second = languages
    return {a: folder / f"{a}-{b}.txt" for a, b in ((first, second), (second, first))}
