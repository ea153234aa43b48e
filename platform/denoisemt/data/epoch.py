"""Which examples an epoch holds, in which batches. Every worker computes the same answer.

The order is a function of a place, never a list, so it costs the same for a corpus of any size.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from denoisemt.base.randomness import derive_key, shuffled
from denoisemt.data.batch import Example
from denoisemt.data.prepared import PreparedCorpus, Side

# Sorting within this many batches removes most padding, and still mixes afresh each epoch.
POOL_BATCHES = 100


class Member(NamedTuple):
    number: int  # in the epoch, before it is shuffled
    direction: int
    row: int


class Epoch:
    """Both directions of every pair that is drawn. A monolingual sentence is its own target."""

    def __init__(
        self,
        corpus: PreparedCorpus,
        seed: int,
        number: int,
        *,
        batch_size: int,
        balance: bool,
        by_length: bool,
        weights: Sequence[float] | None = None,
    ) -> None:
        self._key = derive_key(seed, "epoch", number)
        self._tag = corpus.vocabulary.tag
        self._batch_size, self._by_length = batch_size, by_length
        corpora: list[list[tuple[Side, Side]]] = [[pair, pair[::-1]] for pair in corpus.training]
        corpora += [[(side, side)] for side in corpus.monolingual]
        self._directions = [way for ways in corpora for way in ways]
        self._corpus = [index for index, ways in enumerate(corpora) for _ in ways]
        draws = _draws([ways[0] for ways in corpora], weights or [1.0] * len(corpora), balance)
        self._starts = np.cumsum([0, *(draws[index] for index in self._corpus)])
        self._size = int(self._starts[-1])
        self._pool: tuple[int, list[NDArray[np.int64]]] = (-1, [])

    def __len__(self) -> int:
        return -(-self._size // self._batch_size)

    def batch(self, index: int) -> Sequence[Member]:
        """The examples of one optimiser step, over all workers."""
        pool, place = divmod(index, POOL_BATCHES)
        if self._pool[0] != pool:
            self._pool = pool, self._batches(pool)
        return [Member(*each) for each in self._pool[1][place].tolist()]

    def example(self, member: Member) -> Example:
        source, target = self._directions[member.direction]
        tags = self._tag(source.language), self._tag(target.language)
        key = derive_key(self._key, member.number)
        return Example(key, tags, source.sentence(member.row), target.sentence(member.row))

    def _batches(self, pool: int) -> list[NDArray[np.int64]]:
        span = POOL_BATCHES * self._batch_size
        places = np.arange(pool * span, min((pool + 1) * span, self._size))
        numbers = shuffled(places, self._size, self._key)
        directions = np.searchsorted(self._starts, numbers, side="right") - 1
        rows, lengths = np.empty_like(numbers), np.empty((2, len(numbers)), np.int64)
        for index, sides in enumerate(self._directions):
            own, size = directions == index, len(sides[0])
            # Both directions draw the same rows. A weight above 1 goes round the corpus again.
            key = derive_key(self._key, "rows", self._corpus[index])
            rows[own] = shuffled((numbers[own] - self._starts[index]) % size, size, key)
            lengths[:, own] = [side.lengths(rows[own]) for side in sides]
        members = np.stack([numbers, directions, rows], 1)
        if self._by_length:
            # By the longer side, then to and fro in the difference, so that neighbours are alike.
            longer, surplus = lengths.max(0), lengths[0] - lengths[1]
            members = members[np.lexsort((np.where(longer % 2, surplus, -surplus), longer))]
        generator = np.random.default_rng(derive_key(self._key, "pool", pool))
        starts = generator.permutation(np.arange(0, len(members), self._batch_size))
        return [members[start : start + self._batch_size] for start in starts]


def _draws(
    corpora: Sequence[tuple[Side, Side]], weights: Sequence[float], balance: bool
) -> list[int]:
    """How many rows of each. Corpora in the same languages are balanced as one."""
    groups = [frozenset(side.language for side in sides) for sides in corpora]
    totals: Counter[frozenset[str]] = Counter()
    for group, sides in zip(groups, corpora, strict=True):
        totals[group] += len(sides[0])
    shares = [min(totals.values()) / totals[group] if balance else 1.0 for group in groups]
    return [
        max(1, round(len(sides[0]) * weight * share))
        for sides, weight, share in zip(corpora, weights, shares, strict=True)
    ]
