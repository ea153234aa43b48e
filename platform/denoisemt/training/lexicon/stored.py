"""The lexicon as a folder: a readable word list for each direction, and the tokens' vectors."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from random import Random

from safetensors.torch import load_file, save
from torch import Tensor

from denoisemt.base.storage.files import write_json, write_text
from denoisemt.base.storage.locations import Location
from denoisemt.data.normalisation import normalise

CHOICES = "choices.json"
VECTORS = "vectors.safetensors"


@dataclass(frozen=True)
class Lexicon:
    entries: dict[str, dict[str, str]]  # by source language, most frequent word first
    choices: dict[str, dict[str, dict[str, float]]]  # the same, with weighted alternatives
    vectors: Tensor  # [2, vocabulary, size], in one space; zero for a token that has none

    def save(self, folder: Path) -> None:
        for source, target in permutations(self.entries):
            lines = (f"{word}\t{entry}\n" for word, entry in self.entries[source].items())
            write_text(folder / f"{source}-{target}.txt", "".join(lines))
        write_json(folder / CHOICES, self.choices)
        # The library's own writer would not raise an OSError on a full disk.
        (folder / VECTORS).write_bytes(save({"vectors": self.vectors.half()}))

    @classmethod
    def read(
        cls, folder: Path, languages: Sequence[str], kept: Location | None = None
    ) -> "Lexicon":
        """Read the lexicon in `folder`. The files that a run has `kept` take precedence."""

        def text(name: str) -> str:
            place = kept if kept and (kept / name).exists() else folder
            return (place / name).read_text(encoding="utf-8")

        entries = {
            source: dict(re.findall(r"(.+)\t(.+)", text(f"{source}-{target}.txt")))
            for source, target in permutations(languages)
        }
        vectors = load_file(folder / VECTORS)["vectors"].float()
        return cls(entries, json.loads(text(CHOICES)), vectors)

    def substitute(self, words: str, source: str) -> str:
        """Translate normalised text word by word. A word with no entry stays as it is."""
        return " ".join(self.entries[source].get(word, word) for word in words.split(" "))

    def sample(self, words: str, source: str, random: Random) -> str:
        """Translate word by word, drawing among each word's choices: `the` may be `le` or `la`."""
        choices = self.choices[source]
        return " ".join(
            random.choices([*choices[word]], [*choices[word].values()])[0]
            if word in choices
            else self.substitute(word, source)
            for word in words.split(" ")
        )

    def translate(self, lines: Sequence[str], source: str, target: str) -> list[str]:
        return [self.substitute(normalise(line), source) for line in lines]


def keep_lexicon(folder: Path, kept: Location, resuming: bool) -> None:
    """Copy the word lists into a run, so that it resumes with them even if its cache is gone."""
    for file in folder.glob("*"):
        # The vectors only initialise the embeddings, which a checkpoint then holds.
        if file.name != VECTORS and not (resuming and (kept / file.name).exists()):
            write_text(kept / file.name, file.read_text(encoding="utf-8"))
