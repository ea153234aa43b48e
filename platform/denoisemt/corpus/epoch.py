"""Which examples an epoch holds, in which batches. Every worker computes the same answer."""

from collections.abc import Sequence

import numpy as np

from denoisemt.corpus.batch import Example
from denoisemt.corpus.prepared import PreparedCorpus, Side
from denoisemt.randomness import derive_key

# Sorting within this many batches removes most padding, and still mixes afresh each epoch.
POOL_BATCHES = 100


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
    ) -> None:
        self._key = derive_key(seed, "epoch", number)
        self._tag = corpus.vocabulary.tag
        corpora: list[list[tuple[Side, Side]]] = [[pair, pair[::-1]] for pair in corpus.training]
        corpora += [[(side, side)] for side in corpus.monolingual]
        self._directions = [way for ways in corpora for way in ways]
        generator = np.random.default_rng(self._key)

        sizes = [len(ways[0][0]) for ways in corpora]
        drawn = [generator.choice(n, min(sizes) if balance else n, replace=False) for n in sizes]
        rows = [each for each, ways in zip(drawn, corpora, strict=True) for _ in ways]
        self._rows = np.concatenate(rows)
        self._direction = np.repeat(np.arange(len(rows)), [len(each) for each in rows])

        order = generator.permutation(len(self._rows))
        if by_length:
            lengths = [
                np.concatenate(
                    [
                        way[side].lengths(each)
                        for way, each in zip(self._directions, rows, strict=True)
                    ]
                )[order]
                for side in (0, 1)
            ]
            pools = np.arange(len(order)) // (POOL_BATCHES * batch_size)
            order = order[np.lexsort([*lengths, pools])]
        self._order = order
        self._batch_size = batch_size
        self._starts = generator.permutation(np.arange(0, len(order), batch_size))

    def __len__(self) -> int:
        return len(self._starts)

    def batch(self, index: int) -> Sequence[int]:
        """The examples of one optimiser step, over all workers."""
        start = self._starts[index]
        members: list[int] = self._order[start : start + self._batch_size].tolist()
        return members

    def example(self, member: int) -> Example:
        source, target = self._directions[self._direction[member]]
        row = self._rows[member]
        tags = self._tag(source.language), self._tag(target.language)
        return Example(
            derive_key(self._key, member), tags, source.sentence(row), target.sentence(row)
        )
