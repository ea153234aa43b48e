"""The `data` section of a job."""

import re
from dataclasses import dataclass
from itertools import permutations
from typing import Literal

from denoisemt.settings.fields import Section, setting

Split = Literal["train", "valid", "test"]
Shard = tuple[int, int]
SPLITS: tuple[Split, ...] = ("train", "valid", "test")
MONOLINGUAL_FILES = ("train", "valid", "vectors", "word_list")
DEMO_ROOT = "generated:demo"

_LANGUAGE = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,31}")


def _language_code(language: str) -> str:
    if not _LANGUAGE.fullmatch(language):
        raise ValueError(f"{language!r} is not a language code such as de or pt-br")
    return language.lower()


def read_shard(text: str) -> Shard:
    """Of `train`: 2/3 is lines 2, 5, 8..."""
    shaped = re.fullmatch(r"(\d{1,9}) ?/ ?(\d{1,9})", text)
    if not (shaped and 1 <= int(shaped[1]) <= int(shaped[2])):
        raise ValueError(f"shard must be like 1/2 or 2/2, not {text!r}")
    return int(shaped[1]), int(shaped[2])


@dataclass(frozen=True)
class ParallelSettings(Section):
    languages: tuple[str, str]
    train: tuple[str, str] | None = None
    valid: tuple[str, str] | None = None
    test: tuple[str, str] | None = None
    shard: str = "1/1"

    def __post_init__(self) -> None:
        read_shard(self.shard)
        first, second = map(_language_code, self.languages)
        if first == second:
            raise ValueError(f"needs two different languages, not {first} twice")
        if not (self.train or self.valid or self.test):
            raise ValueError("names no train, valid or test files")
        object.__setattr__(self, "languages", (first, second))

    def files(self, split: Split) -> tuple[str, str] | None:
        return {"train": self.train, "valid": self.valid, "test": self.test}[split]


@dataclass(frozen=True)
class MonolingualSettings(Section):
    language: str
    train: str
    shard: str = "1/1"
    valid: str | None = None
    vectors: str | None = None  # fastText's .vec
    word_list: str | None = None  # words of this language, each with a translation

    def __post_init__(self) -> None:
        object.__setattr__(self, "language", _language_code(self.language))
        read_shard(self.shard)

    def files(self) -> dict[str, str]:
        return {role: file for role in MONOLINGUAL_FILES if (file := getattr(self, role))}


@dataclass(frozen=True)
class DataSettings(Section):
    root: str = setting(".", "The folder or http(s) URL that file names are relative to.")
    parallel: tuple[ParallelSettings, ...] = setting(
        (), "Corpora: two `languages`, two files for any of `train`, `valid`, `test`; a `shard`."
    )
    monolingual: tuple[MonolingualSettings, ...] = setting(
        (), "Texts: a `language` and `train`; also `shard`, `valid`, `vectors` and `word_list`."
    )
    max_length: int = setting(128, "Drop a training pair or line with more tokens.", ge=1)
    balance: bool = setting(True, "Draw every corpus down to the smallest, afresh each epoch.")

    def __post_init__(self) -> None:
        for split in ("valid", "test"):
            pairs = [sorted(entry.languages) for entry in self.parallel if entry.files(split)]
            for pair in pairs:
                if pairs.count(pair) > 1:
                    raise ValueError(f"{'-'.join(pair)} has two {split} sets; keep one")

    @property
    def trained_pairs(self) -> list[tuple[str, str]]:
        return [entry.languages for entry in self.parallel if entry.train]

    @property
    def languages(self) -> list[str]:
        paired = {language for pair in self.trained_pairs for language in pair}
        return sorted(paired | {entry.language for entry in self.monolingual})

    @property
    def trained_directions(self) -> list[tuple[str, str]]:
        alone = dict.fromkeys(entry.language for entry in self.monolingual)
        paired = [way for a, b in self.trained_pairs for way in ((a, b), (b, a))]
        return paired + list(permutations(alone, 2))
