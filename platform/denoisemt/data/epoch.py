"""The order of an epoch's examples and batches, which every worker computes identically.

The order is computed on demand and never stored, so it costs the same for a corpus of any size.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from denoisemt.base.randomness import derive_key, shuffled
from denoisemt.data.batch import Example
from denoisemt.data.prepared import PreparedCorpus, Side
from denoisemt.data.settings import Balance
from denoisemt.data.size import rows_per_epoch

# Sorting within this many batches removes most padding, and still mixes afresh each epoch.
POOL_BATCHES = 100
SIZE_STEP = 8  # sentences


class ExampleId(NamedTuple):
    number: int  # in the epoch, before it is shuffled
    direction: int
    row: int


class Epoch:
    """A pair appears once in each trained direction. A monolingual sentence is its own target."""

    def __init__(
        self,
        corpus: PreparedCorpus,
        seed: int,
        number: int,
        *,
        batch_size: int,
        batch_tokens: int | None = None,
        balance: Balance,
        by_length: bool,
        weights: Sequence[float] | None = None,
        one_way: Sequence[bool] = (),
    ) -> None:
        self._key = derive_key(seed, "epoch", number)
        self._language_index = corpus.vocabulary.languages.index
        self._by_length, self._by_tokens = by_length, bool(batch_tokens)
        corpora: list[list[tuple[Side, Side]]] = [
            [pair] if forward_only else [pair, pair[::-1]]
            for pair, forward_only in zip_longest(corpus.training, one_way)
        ]
        corpora += [[(side, side)] for side in corpus.monolingual]
        self._directions = [way for ways in corpora for way in ways]
        self._corpus = [index for index, ways in enumerate(corpora) for _ in ways]
        draws = rows_per_epoch(
            [[side.language for side in ways[0]] for ways in corpora],
            [len(ways[0][0]) for ways in corpora],
            weights or [1.0] * len(corpora),
            balance,
        )
        self._starts = np.cumsum([0, *(draws[index] for index in self._corpus)])
        self._size = int(self._starts[-1])
        lengths = [(len(a.tokens) + len(b.tokens)) / (2 * len(a)) for a, b in self._directions]
        self.tokens = float(np.diff(self._starts) @ lengths)  # the mean of both sides' totals
        # With `batch_tokens` this is only the mean size, which still fixes the number of batches.
        self._batch_size = (
            max(1, round(batch_tokens * self._size / self.tokens)) if batch_tokens else batch_size
        )
        self._pool: tuple[int, list[NDArray[np.int64]]] = (-1, [])

    def __len__(self) -> int:
        return -(-self._size // self._batch_size)

    def batch(self, index: int) -> Sequence[ExampleId]:
        """Return the examples of one optimiser step, for all workers together."""
        pool, position = divmod(index, POOL_BATCHES)
        held, batches = self._pool  # It is read once, as the prefetching thread may replace it.
        if held != pool:
            batches = self._batches(pool)
            self._pool = pool, batches
        return [ExampleId(*each) for each in batches[position].tolist()]

    def example(self, example: ExampleId) -> Example:
        source, target = self._directions[example.direction]
        languages = self._language_index(source.language), self._language_index(target.language)
        key = derive_key(self._key, example.number)
        return Example(key, languages, source.sentence(example.row), target.sentence(example.row))

    def _batches(self, pool: int) -> list[NDArray[np.int64]]:
        span = POOL_BATCHES * self._batch_size
        positions = np.arange(pool * span, min((pool + 1) * span, self._size))
        numbers = shuffled(positions, self._size, self._key)
        directions = np.searchsorted(self._starts, numbers, side="right") - 1
        rows, lengths = np.empty_like(numbers), np.empty((2, len(numbers)), np.int64)
        for index, sides in enumerate(self._directions):
            own, size = directions == index, len(sides[0])
            # Both directions draw the same rows. A draw above its size repeats the corpus.
            key = derive_key(self._key, "rows", self._corpus[index])
            rows[own] = shuffled((numbers[own] - self._starts[index]) % size, size, key)
            lengths[:, own] = [side.lengths(rows[own]) for side in sides]
        examples = np.stack([numbers, directions, rows], 1)
        if self._by_length:
            # Sort by the longer side, then by the difference in length. The second order
            # alternates, so that neighbours stay similar where the longer side changes.
            longer, difference = lengths.max(0), lengths[0] - lengths[1]
            order = np.lexsort((np.where(longer % 2, difference, -difference), longer))
            examples, lengths = examples[order], lengths[:, order]
        starts = np.arange(0, len(examples), self._batch_size)
        if self._by_tokens:
            # A CPU compiles a bfloat16 kernel for each shape, so batch sizes come in steps.
            unit = SIZE_STEP if self._batch_size >= 4 * SIZE_STEP else 1
            tokens = np.add.reduceat(lengths.sum(0), np.arange(0, len(examples), unit))
            starts = unit * _even_starts(tokens, len(starts))
        batches = np.split(examples, starts[1:])
        generator = np.random.default_rng(derive_key(self._key, "pool", pool))
        return [batches[index] for index in generator.permutation(len(batches))]


def _even_starts(lengths: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """Return where each of `count` batches starts, so that all have about as many tokens."""
    numbers, middles = np.arange(count), lengths.cumsum() - lengths / 2
    starts = np.searchsorted(middles, numbers * lengths.sum() / count)
    # A sentence may be longer than a batch, and no batch may be empty.
    surplus = np.maximum.accumulate(starts - numbers).clip(max=len(lengths) - count)
    return np.asarray(numbers + surplus)
