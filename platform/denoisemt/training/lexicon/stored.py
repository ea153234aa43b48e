"""The lexicon as a folder: a readable word list for each direction, and the tokens' vectors."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations, permutations
from pathlib import Path
from random import Random

from safetensors.torch import load_file, save
from torch import Tensor

from denoisemt.base.storage.files import write_json, write_text
from denoisemt.base.storage.locations import Location
from denoisemt.data.settings import LanguagePair
from denoisemt.models.statistical.orthography import Orthography

CHOICES = "choices.json"
ORTHOGRAPHY = "orthography.json"  # exists only with the lossless tokenizer
VECTORS = "vectors.safetensors"


@dataclass(frozen=True)
class Lexicon:
    entries: dict[str, dict[str, str]]  # by source language, most frequent word first
    choices: dict[str, dict[str, dict[str, float]]]  # the same, with weighted alternatives
    vectors: Tensor  # [2, vocabulary, size], in one space; zero for a token that has none
    orthographies: dict[str, Orthography]

    def save(self, folder: Path) -> None:
        for source, target in permutations(self.entries):
            lines = (f"{word}\t{entry}\n" for word, entry in self.entries[source].items())
            write_text(folder / f"{source}-{target}.txt", "".join(lines))
        write_json(folder / CHOICES, self.choices)
        if any(each.lossless for each in self.orthographies.values()):
            write_json(folder / ORTHOGRAPHY, {k: asdict(v) for k, v in self.orthographies.items()})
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
        orthographies = dict.fromkeys(languages, Orthography())
        if (folder / ORTHOGRAPHY).exists():
            orthographies = {k: Orthography(**v) for k, v in json.loads(text(ORTHOGRAPHY)).items()}
        return cls(entries, json.loads(text(CHOICES)), vectors, orthographies)

    def substitute(self, line: str, source: str, random: Random | None = None) -> str:
        """Translate word by word. A word with no entry stays as it is.

        Given `random`, draw among each word's choices: `the` may be `le` or `la`.
        """
        (target,) = self.entries.keys() - {source}
        choices, written = self.choices[source] if random else {}, []
        for word in self.orthographies[source].split(line):
            if random and (weights := choices.get(word.lower())):
                written += random.choices([*weights], [*weights.values()])
            else:
                written.append(self.entries[source].get(word.lower(), word))
        return self.orthographies[target].join(written)

    def translate(self, lines: Sequence[str], source: str, target: str) -> list[str]:
        return [self.substitute(line, source) for line in lines]


def pair_folders(languages: Sequence[str]) -> dict[LanguagePair, str]:
    """Return the subfolder of each pair's lexicon. A single pair has none."""
    return {(a, b): f"{a}-{b}" * (len(languages) > 2) for a, b in combinations(languages, 2)}


def keep_lexicon(folder: Path, kept: Location, resuming: bool) -> None:
    """Copy the word lists into a run, so that it resumes with them even if its cache is gone."""
    for file in filter(Path.is_file, folder.rglob("*")):
        copy = kept / file.relative_to(folder).as_posix()
        # The vectors only initialise the embeddings, which a checkpoint then holds.
        if file.name != VECTORS and not (resuming and copy.exists()):
            write_text(copy, file.read_text(encoding="utf-8"))
