"""The `data` section of a job."""

import re
from collections.abc import Sized
from dataclasses import dataclass
from itertools import permutations
from typing import Literal

from denoisemt.base.settings.fields import Section, setting
from denoisemt.data.languages import language_code

Split = Literal["train", "valid", "test"]
Shard = tuple[int, int]
LanguagePair = tuple[str, str]
Format = Literal["tsv", "csv", "json", "parquet", "arrow", "tmx", "xliff", "po"]
Balance = Literal["unimax"] | bool
SPLITS: tuple[Split, ...] = ("train", "valid", "test")
BARS = "|||"  # the separator of word aligners
DEMO_ROOT = "generated:demo"


def read_shard(text: str) -> Shard:
    """Parse a shard of the training text: 2/3 means lines 2, 5, 8 and so on."""
    shaped = re.fullmatch(r"(\d{1,9}) ?/ ?(\d{1,9})", text)
    if not (shaped and 1 <= int(shaped[1]) <= int(shaped[2])):
        raise ValueError(f"shard must be like 1/2 or 2/2, not {text!r}")
    return int(shaped[1]), int(shaped[2])


def trains_one_way(one_way: bool, monolingual: Sized) -> bool:
    """Beside monolingual text, a one-way corpus also trains its reverse, to back-translate."""
    return one_way and not monolingual


@dataclass(frozen=True)
class SourceSettings(Section):
    """The source of one split, for when a file's name does not say enough."""

    file: str | None = None
    format: Format | None = None  # if null, by the file's name
    separator: str | None = None
    header: bool | None = None
    columns: tuple[str | int, ...] | None = None  # names, or numbers from 1
    hub: str | None = None
    config: str | None = None
    revision: str | None = None
    split: str | None = None
    sacrebleu: str | None = None

    def __post_init__(self) -> None:
        options = {
            "file": ("format", "separator", "header", "columns"),
            "hub": ("config", "revision", "split", "columns"),
            "sacrebleu": (),
        }
        given = [name for name, value in vars(self).items() if value is not None]
        kinds = [name for name in given if name in options]
        if len(kinds) != 1:
            raise ValueError("needs exactly one of file, hub and sacrebleu; set the others to null")
        for name in given:
            if name not in (*kinds, *options[kinds[0]]):
                raise ValueError(f"{name} does not go with {kinds[0]}")
        if self.separator not in (None, BARS) and not re.fullmatch(
            r'[^"\r\n]', str(self.separator)
        ):
            raise ValueError('separator must be one character, such as ";" or "\\t", or "|||"')
        if self.columns is not None:
            object.__setattr__(self, "columns", tuple(map(str, self.columns)))
            if "0" in self.columns or len(set(self.columns)) < len(self.columns):
                raise ValueError("columns must be different names, or numbers from 1")


# A side of a validation or test set may be several files: its references.
Aligned = tuple[str | tuple[str, ...], str | tuple[str, ...]]


@dataclass(frozen=True)
class ParallelSettings(Section):
    languages: tuple[str, str]
    train: str | tuple[str, str] | SourceSettings | None = None
    valid: str | Aligned | SourceSettings | None = None
    test: str | Aligned | SourceSettings | None = None
    shard: str = "1/1"
    weight: float = setting(1.0, "How often an epoch holds each pair.", gt=0, le=1000)
    one_way: bool = False  # train and score only from the first language to the second
    tokenized: bool = False  # the text is tokenized already, so sacreBLEU leaves it as it is

    def __post_init__(self) -> None:
        first, second = map(language_code, self.languages)
        if first == second:
            raise ValueError(f"needs two different languages, not {first} twice")
        if not (self.train or self.valid or self.test):
            raise ValueError("names no train, valid or test files")
        object.__setattr__(self, "languages", (first, second))
        _check_entry(self)

    @property
    def directions(self) -> list[LanguagePair]:
        first, second = self.languages
        return [(first, second)] if self.one_way else [(first, second), (second, first)]

    def source(self, split: Split) -> str | Aligned | SourceSettings | None:
        return {"train": self.train, "valid": self.valid, "test": self.test}[split]


@dataclass(frozen=True)
class MonolingualSettings(Section):
    language: str
    train: str | SourceSettings
    shard: str = "1/1"
    valid: str | SourceSettings | None = None
    vectors: str | None = None  # fastText's .vec
    word_list: str | None = None  # words of this language, each with a translation
    weight: float = setting(1.0, "How often an epoch holds each line.", gt=0, le=1000)

    def __post_init__(self) -> None:
        object.__setattr__(self, "language", language_code(self.language))
        if not self.train:
            raise ValueError("names no train file")
        _check_entry(self)

    @property
    def languages(self) -> tuple[str]:
        return (self.language,)

    def source(self, split: Split) -> str | SourceSettings | None:
        return {"train": self.train, "valid": self.valid, "test": None}[split]


Entry = ParallelSettings | MonolingualSettings


def _check_entry(entry: Entry) -> None:
    read_shard(entry.shard)
    count = len(entry.languages)
    for split in SPLITS:
        source = entry.source(split)
        if isinstance(source, tuple) and not all(source):
            raise ValueError(f"{split} needs a file for each language")
        if not isinstance(source, SourceSettings):
            continue
        if source.sacrebleu and (split == "train" or count == 1):
            raise ValueError("a sacreBLEU set can only be the valid or test of two languages")
        if source.columns is not None and len(source.columns) != count:
            raise ValueError(f"{split}.columns must name one column for each language")


@dataclass(frozen=True)
class DataSettings(Section):
    root: str = setting(".", "The folder, URL or storage URI that file names are relative to.")
    parallel: tuple[ParallelSettings, ...] = setting(
        (),
        "Corpora: two `languages`, and any of `train`, `valid` and `test`. Their options are "
        "`shard`, `weight`, `one_way` and `tokenized`.",
    )
    monolingual: tuple[MonolingualSettings, ...] = setting(
        (), "Texts: a `language` and `train`; `valid`, `shard`, `weight`, `vectors`, `word_list`."
    )
    max_length: int = setting(
        128, "Drop a training pair or line with more tokens. It follows `method.max_length`.", ge=1
    )
    max_ratio: float | None = setting(
        3.0, "Drop a pair whose length ratio differs from its corpus's median by this factor.", gt=1
    )
    drop_duplicates: bool = setting(True, "Keep only a corpus's first copy of a pair or line.")
    drop_overlap: bool = setting(
        True, "Drop a pair or line that has a sentence of any validation or test set."
    )
    hold_out: int = setting(
        1000,
        "If a language pair has no `valid`, hold out one training pair in 20, up to this many.",
        ge=0,
    )
    min_hold_out: int = setting(
        1, "Hold out none of a language pair that would give fewer pairs than this.", ge=1
    )
    balance: Balance = setting(
        "unimax",
        "`unimax` repeats the smaller language pairs, up to a cap. `true` downsamples each to the "
        "smallest, and `false` draws each pair once.",
    )

    def __post_init__(self) -> None:
        for split in SPLITS[1:]:
            pairs = [sorted(entry.languages) for entry in self.parallel if entry.source(split)]
            for pair in pairs:
                if pairs.count(pair) > 1:
                    raise ValueError(f"{'-'.join(pair)} has two {split} sets; keep one")

    @property
    def entries(self) -> dict[str, Entry]:
        """All parallel and monolingual entries, by their dotted keys."""
        return {
            f"data.{kind}.{index}": entry
            for kind in ("parallel", "monolingual")
            for index, entry in enumerate(getattr(self, kind))
        }

    @property
    def corpora(self) -> list[Entry]:
        """The entries that are trained on, pairs first."""
        return [entry for entry in self.entries.values() if entry.train]

    @property
    def trained_pairs(self) -> list[LanguagePair]:
        return [entry.languages for entry in self.parallel if entry.train]

    @property
    def is_unsupervised(self) -> bool:
        return bool(self.monolingual) and not self.trained_pairs

    @property
    def validated_pairs(self) -> list[LanguagePair]:
        """The language pairs for which the job names a validation set."""
        return [entry.languages for entry in self.parallel if entry.valid]

    @property
    def languages(self) -> list[str]:
        return sorted({language for entry in self.corpora for language in entry.languages})

    def directions_of(self, entry: Entry) -> list[LanguagePair]:
        """Return the directions in which an epoch holds a corpus. A line is its own target."""
        first, last = entry.languages[0], entry.languages[-1]
        if isinstance(entry, ParallelSettings) and not trains_one_way(
            entry.one_way, self.monolingual
        ):
            return [(first, last), (last, first)]
        return [(first, last)]

    @property
    def trained_directions(self) -> list[LanguagePair]:
        if self.is_unsupervised:
            return [*permutations(dict.fromkeys(entry.language for entry in self.monolingual), 2)]
        ways = (way for each in self.parallel if each.train for way in self.directions_of(each))
        return list(dict.fromkeys(ways))

    @property
    def validated_directions(self) -> list[LanguagePair]:
        """The directions that have validation text, whether given or held out."""
        given = [set(pair) for pair in self.validated_pairs]
        entries = [entry for entry in self.parallel if entry.valid]
        if self.hold_out:
            entries += [e for e in self.parallel if e.train and set(e.languages) not in given]
        return list(dict.fromkeys(way for entry in entries for way in entry.directions))
