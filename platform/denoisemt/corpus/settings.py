"""The `data` section of a job."""

import re
from dataclasses import dataclass
from typing import Literal

from denoisemt.settings.fields import Section, setting

Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = ("train", "valid", "test")
DEMO_ROOT = "generated:demo"

_LANGUAGE = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,31}")


@dataclass(frozen=True)
class ParallelSettings(Section):
    languages: tuple[str, str]
    train: tuple[str, str] | None = None
    valid: tuple[str, str] | None = None
    test: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        for language in self.languages:
            if not _LANGUAGE.fullmatch(language):
                raise ValueError(f"{language!r} is not a language code such as de or pt-br")
        first, second = (language.lower() for language in self.languages)
        if first == second:
            raise ValueError(f"needs two different languages, not {first} twice")
        if not (self.train or self.valid or self.test):
            raise ValueError("names no train, valid or test files")
        object.__setattr__(self, "languages", (first, second))

    def files(self, split: Split) -> tuple[str, str] | None:
        return {"train": self.train, "valid": self.valid, "test": self.test}[split]


@dataclass(frozen=True)
class DataSettings(Section):
    root: str = setting(".", "The folder or http(s) URL that file names are relative to.")
    parallel: tuple[ParallelSettings, ...] = setting(
        (), "Corpora: two `languages`, and two files for any of `train`, `valid` and `test`."
    )
    max_length: int = setting(128, "Drop a training pair if a side has more tokens.", ge=1)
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
        return sorted({language for pair in self.trained_pairs for language in pair})
