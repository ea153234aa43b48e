"""The size of an epoch, and its estimate before the text is cleaned and tokenized."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from denoisemt.data.settings import Balance, DataSettings, read_shard
from denoisemt.data.sources import remembered
from denoisemt.data.texts import Text, locate_text
from denoisemt.data.vocabulary import alphabet_of

MOST_ROWS = 2_000_000  # of each corpus; a larger one would get the same defaults
ALPHABET_ROWS = 20_000  # of each corpus, whose characters are counted
CHARACTERS_PER_TOKEN = 3.5
MINOR_FRACTION = 0.02
MOST_REPEATS = 8  # of a small language pair, while the largest is seen once


class TextSize(NamedTuple):
    pairs: int
    examples: int  # in an epoch, which holds a pair once for each direction
    length: float  # a sentence's mean number of tokens, estimated
    minor_languages: int = 0  # those with under MINOR_FRACTION of the lines
    alphabet: int = 0  # the number of characters that nearly all of the text is written in


def rows_per_epoch(
    languages: Sequence[Sequence[str]],
    sizes: Sequence[int],
    weights: Sequence[float],
    balance: Balance,
) -> list[int]:
    """Return the rows to draw from each corpus. Those in the same languages balance as one.

    `unimax` draws all language pairs equally, but caps their repeats (Chung et al. 2023).
    Monolingual text is never repeated: it is cut to the size of the pairs, or of the smallest text.
    """
    groups = [*map(frozenset, languages)]
    totals: Counter[frozenset[str]] = Counter()
    for group, size in zip(groups, sizes, strict=True):
        totals[group] += size
    pairs = [total for group, total in totals.items() if len(group) > 1]
    level = max(pairs) if pairs and balance == "unimax" else min(pairs or totals.values())
    draws = []
    for group, size, weight in zip(groups, sizes, weights, strict=True):
        cap = MOST_REPEATS if len(group) > 1 else 1
        repeats = min(cap, level / max(1, totals[group])) if balance else 1
        draws.append(max(1, round(size * weight * repeats)))
    return draws


def measure_text(data: DataSettings, cache: Path) -> TextSize:
    """Two monolingual lines count as one pair."""
    corpora, sizes, lengths, alphabet = data.corpora, [], [], set[str]()
    for entry in corpora:
        text = locate_text(entry, "train", data.root, cache)
        purpose = "size and alphabet", repr((entry.languages, entry.train, entry.shard))
        found = remembered(text.sources, purpose, partial(_count, text, entry.shard), cache)
        rows, characters, own = json.loads(found)
        alphabet.update(own)
        sizes.append(rows)
        lengths.append(characters / max(1, rows * len(entry.languages)) / CHARACTERS_PER_TOKEN)
    languages = [entry.languages for entry in corpora]
    draws = rows_per_epoch(languages, sizes, [entry.weight for entry in corpora], data.balance)
    examples = [n * len(data.directions_of(entry)) for n, entry in zip(draws, corpora, strict=True)]
    lines = Counter[str]()
    for rows, each in zip(sizes, languages, strict=True):
        lines.update(dict.fromkeys(each, rows))
    minor = sum(rows < MINOR_FRACTION * lines.total() for rows in lines.values())
    length = min(max(1.0, fmean(lengths, examples)), data.max_length)
    return TextSize(max(1, lines.total() // 2), sum(examples), length, minor, len(alphabet))


def _count(text: Text, shard: str) -> str:
    first, step = read_shard(shard)
    rows = map("".join, islice(text.rows(), first - 1, MOST_ROWS * step, step))
    sample = [*islice(rows, ALPHABET_ROWS)]
    sizes = [*map(len, chain(sample, rows))]
    return json.dumps([len(sizes), sum(sizes), alphabet_of(Counter(chain(*sample)))])
