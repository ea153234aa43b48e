"""Text in one language: a shard of its file, and lines held out for the round trip."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random

from denoisemt.corpus.settings import MonolingualSettings, Shard, read_shard
from denoisemt.corpus.sources import Source, locate_file
from denoisemt.errors import InputError
from denoisemt.text.lines import read_lines

# With no `valid` file, one line in ten is held out, up to this many.
HELD_OUT_LINES = 200


@dataclass(frozen=True)
class MonolingualText:
    language: str
    source: Source
    shard: Shard
    held_out: frozenset[int]  # places within the shard
    valid: list[str]

    @classmethod
    def read(cls, entry: MonolingualSettings, root: str, cache: Path) -> "MonolingualText":
        source, shard = locate_file(root, entry.train, cache), read_shard(entry.shard)
        size = sum(1 for _ in _with_text(source, shard))
        if size < (1 if entry.valid else 10):
            raise InputError(
                f"{source.name}: shard {entry.shard} has {size} lines of text"
                + ("" if entry.valid else ", too few to hold some out; name a valid file")
            )
        if entry.valid:
            file = locate_file(root, entry.valid, cache)
            valid = list(read_lines(file.path, file.name))
            if not any(map(str.strip, valid)):
                raise InputError(f"{file.name} is empty")
            return cls(entry.language, source, shard, frozenset(), valid)
        ranks = set(Random(0).sample(range(size), min(HELD_OUT_LINES, size // 10)))
        held = dict(each for rank, each in enumerate(_with_text(source, shard)) if rank in ranks)
        return cls(entry.language, source, shard, frozenset(held), list(held.values()))

    def training_rows(self) -> Iterator[tuple[str]]:
        lines = enumerate(_shard(self.source, self.shard))
        return ((line,) for place, line in lines if place not in self.held_out)


def _shard(source: Source, shard: Shard) -> Iterator[str]:
    """By line number, before any cleaning: shards of aligned files then hold no translations."""
    return islice(read_lines(source.path, source.name), shard[0] - 1, None, shard[1])


def _with_text(source: Source, shard: Shard) -> Iterator[tuple[int, str]]:
    return ((place, line) for place, line in enumerate(_shard(source, shard)) if line.strip())
