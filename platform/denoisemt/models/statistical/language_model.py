"""A trigram language model over word numbers, with interpolated Kneser-Ney smoothing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

DISCOUNT = 0.75
MULTIPLIER = -7046029254386353131  # 2⁶⁴ over the golden ratio, which spreads keys evenly

Numbers = NDArray[np.int64]
Scores = NDArray[np.float32]


class Table:
    """A hash table from integers to values, which looks up whole arrays at once.

    pandas has one, but a stored translator must work without pandas.
    """

    def __init__(self, keys: Numbers, values: NDArray[np.floating], missing: float) -> None:
        self._bits = (4 * len(keys)).bit_length()
        self._keys = np.full(1 << self._bits, -1)
        self._values = np.full(1 << self._bits, missing, np.float32)
        slots = self._slots(keys)
        while len(keys):
            free = self._keys[slots] < 0
            self._keys[slots[free]] = keys[free]
            lost = self._keys[slots] != keys
            self._values[slots[~lost]] = values[~lost]
            keys, values, slots = keys[lost], values[lost], (slots[lost] + 1) % len(self._keys)

    def __getitem__(self, keys: Numbers) -> Scores:
        flat = keys.ravel()
        slots = self._slots(flat)
        held = self._keys[slots]
        moving = np.flatnonzero((held != flat) & (held >= 0))
        while len(moving):
            slots[moving] = (slots[moving] + 1) % len(self._keys)
            held = self._keys[slots[moving]]
            moving = moving[(held != flat[moving]) & (held >= 0)]
        return self._values[slots].reshape(keys.shape)

    def _slots(self, keys: Numbers) -> Numbers:
        return (keys * MULTIPLIER >> 64 - self._bits) & (1 << self._bits) - 1


def with_boundaries(sentences: Sequence[Sequence[int]], boundary: int) -> Numbers:
    words = (word for each in (*sentences, ()) for word in (boundary, boundary, *each))
    return np.fromiter(words, np.int64)[:-1]


def count_trigrams(text: Numbers, size: int) -> tuple[Numbers, Numbers]:
    """Return the distinct trigrams of a text with boundaries, as keys, and their counts."""
    first, second, third = text[:-2], text[1:-1], text[2:]
    wanted = (second != size - 1) | (third != size - 1)
    return np.unique(((first * size + second) * size + third)[wanted], return_counts=True)


class LanguageModel:
    """The last of the `size` numbers is the boundary, which stands twice before each sentence."""

    def __init__(self, trigrams: Numbers, counts: Numbers, size: int) -> None:
        self.size, self.boundary = size, size - 1
        # A lower order counts the distinct contexts of an n-gram, not its occurrences.
        bigrams, contexts = np.unique(trigrams % size**2, return_counts=True)
        self._trigrams, self._after_two = _discounted(trigrams, counts, size)
        self._bigrams, self._after_one = _discounted(bigrams, contexts, size)
        unigrams = np.bincount(bigrams % size, minlength=size) + 0.5
        self.unigrams: Scores = (unigrams / unigrams.sum()).astype(np.float32)
        self._backoff = self._after_one[np.arange(size)]

    def bigram(self, previous: Numbers, word: Numbers) -> Scores:
        """Return the probability of each word, given the one before it."""
        seen = self._bigrams[self._key(previous, word)]
        return seen + self._backoff[previous] * self.unigrams[word]

    def trigram(self, earlier: Numbers, previous: Numbers, word: Numbers) -> Scores:
        """Return the probability of each word, given the two before it."""
        seen = self._trigrams[self._key(earlier, previous, word)]
        return seen + self._after_two[self._key(earlier, previous)] * self.bigram(previous, word)

    def _key(self, *words: Numbers) -> Numbers:
        key, *rest = words
        for word in rest:
            key = key * self.size + word
        return key


def _discounted(ngrams: Numbers, counts: Numbers, size: int) -> tuple[Table, Table]:
    """Return each n-gram's discounted probability, and the weight that each context has left."""
    contexts, owners, distinct = np.unique(ngrams // size, return_inverse=True, return_counts=True)
    totals = np.bincount(owners, counts)
    return (
        Table(ngrams, (counts - DISCOUNT) / totals[owners], missing=0),
        Table(contexts, DISCOUNT * distinct / totals, missing=1),
    )
