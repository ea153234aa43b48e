"""The size of a job's training text, measured before it is cleaned and tokenized."""

from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from denoisemt.data.readers import READER_VERSION
from denoisemt.data.settings import DataSettings, ParallelSettings, read_shard
from denoisemt.data.sources import remembered
from denoisemt.data.texts import Text, locate_text

MOST_ROWS = 2_000_000  # of each corpus; a larger one would get the same defaults
CHARACTERS_PER_TOKEN = 3.5


class TextSize(NamedTuple):
    pairs: int
    examples: int  # in an epoch, which holds a pair once for each direction
    length: float  # a sentence's mean number of tokens, estimated


def measure_text(data: DataSettings, cache: Path) -> TextSize:
    """Two monolingual lines count as one pair."""
    lines, examples, characters, smallest = 0, 0, 0, MOST_ROWS
    for entry in data.corpora:
        text = locate_text(entry, "train", data.root, cache)
        purpose = "size", READER_VERSION, repr((entry.languages, entry.train, entry.shard))
        found = remembered(text.sources, purpose, partial(_count, text, entry.shard), cache)
        rows, size = map(int, found.split())
        lines, characters = lines + rows * len(entry.languages), characters + size
        if isinstance(entry, ParallelSettings):
            examples += rows * (2 if data.monolingual else len(entry.directions))
            smallest = min(smallest, rows)
        else:  # An epoch holds no more of it than of the pairs.
            examples += min(smallest, rows) if data.balance else rows
    length = characters / max(1, lines) / CHARACTERS_PER_TOKEN
    return TextSize(max(1, lines // 2), max(1, examples), min(max(1.0, length), data.max_length))


def _count(text: Text, shard: str) -> str:
    first, step = read_shard(shard)
    sizes = [sum(map(len, row)) for row in islice(text.rows(), first - 1, MOST_ROWS * step, step)]
    return f"{len(sizes)} {sum(sizes)}"
