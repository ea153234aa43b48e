"""The size of a job's training text, measured before it is cleaned and tokenized."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

from denoisemt.data.settings import DataSettings, read_shard
from denoisemt.data.texts import locate_text

MOST_ROWS = 2_000_000  # of each corpus; a larger one would get the same defaults
CHARACTERS_PER_TOKEN = 3.5


class TextSize(NamedTuple):
    pairs: int
    examples: int  # in an epoch, which holds a pair once for each direction
    length: float  # a sentence's mean number of tokens, estimated


def measure_text(data: DataSettings, cache: Path) -> TextSize:
    pairs = examples = characters = 0
    for entry in (each for each in data.parallel if each.train):
        first, step = read_shard(entry.shard)
        rows = locate_text(entry, "train", data.root, cache).rows()
        sizes = [sum(map(len, row)) for row in islice(rows, first - 1, MOST_ROWS * step, step)]
        pairs, characters = pairs + len(sizes), characters + sum(sizes)
        examples += len(sizes) * len(entry.directions)
    length = characters / max(1, 2 * pairs) / CHARACTERS_PER_TOKEN
    return TextSize(max(1, pairs), max(1, examples), min(max(1.0, length), data.max_length))
