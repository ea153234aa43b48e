"""Which training rows are dropped, and why. A row goes whole, so later ones stay aligned."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from denoisemt.data.arrow import Keys, StoredText
from denoisemt.data.readers import Row
from denoisemt.data.settings import DataSettings

CHUNK_ROWS = 1_000_000
# Short sentences differ wildly in their ratio: `Yes.` and `Ja, das ist so.`
RATIO_FROM_TOKENS = 16
# A page in one cell would slow every validation.
HELD_OUT_CHARACTERS = 1000

Mask = NDArray[np.bool_]


class Cleaner:
    """A dropped row is counted once, under the first reason that it meets."""

    def __init__(self, text: StoredText, data: DataSettings) -> None:
        self.text, self.data = text, data
        self.dropped: Counter[str] = Counter()
        self.kept: Mask = np.ones(len(text), bool)
        self._drop("empty", text.sentence_keys.min(1) == 0)
        if data.drop_duplicates:
            self._drop("duplicate", _repeats(text.row_keys))

    def drop_overlap(self, held_out: Mapping[str, Keys]) -> None:
        """One shared sentence is enough: its translation, or its wording, would be learned."""
        if not self.data.drop_overlap:
            return
        for side, language in enumerate(self.text.languages):
            if language in held_out:
                self._drop("overlap", _among(self.text.sentence_keys[:, side], held_out[language]))

    def hold_out(self, one_in: int, most: int) -> list[Row]:
        """The rows with the lowest hashes: the same in any order, format or seed."""
        count = min(most, int(self.kept.sum()) // one_in)
        if not count:
            return []
        keys = np.where(self.kept, self.text.row_keys, np.iinfo(np.uint64).max)
        lowest = np.argpartition(keys, 2 * count)[: 2 * count]
        places = lowest[np.argsort(keys[lowest])].tolist()
        fitting = [
            (place, row)
            for place, row in zip(places, self.text.rows(places), strict=True)
            if max(map(len, row)) <= HELD_OUT_CHARACTERS
        ][:count]
        self.kept[[place for place, _ in fitting]] = False
        return [row for _, row in fitting]

    def fitting(self, lengths: NDArray[np.int64], usual_ratio: float) -> Mask:
        """Of kept rows, by their [languages, rows] lengths in tokens."""
        longest, limit = lengths.max(0), self.data.max_ratio
        faults = {"empty": lengths.min(0) == 0, "too_long": longest > self.data.max_length}
        if limit and len(lengths) == 2:
            first, second = lengths[0], lengths[1] * usual_ratio
            uneven = (first > limit * second) | (second > limit * first)
            faults["length_ratio"] = uneven & (longest >= RATIO_FROM_TOKENS)
        fits = np.ones(len(longest), bool)
        for reason, faulty in faults.items():
            self.dropped += Counter({reason: int((fits & faulty).sum())})
            fits &= ~faulty
        return fits

    def _drop(self, reason: str, faulty: Mask) -> None:
        self.dropped += Counter({reason: int((self.kept & faulty).sum())})
        self.kept &= ~faulty


def usual_ratio(lengths: Sequence[Sequence[int]]) -> float:
    """A vocabulary may spend several times as many tokens on one script as on another."""
    ratios = [row[0] / row[-1] for row in zip(*lengths, strict=True) if all(row)]
    return float(np.median(ratios)) if ratios else 1.0


def _repeats(keys: Keys) -> Mask:
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    repeats = np.zeros(len(keys), bool)
    repeats[order[1:][ordered[1:] == ordered[:-1]]] = True
    return repeats


def _among(keys: Keys, others: Keys) -> Mask:
    others = np.sort(others)
    chunks = (keys[start : start + CHUNK_ROWS] for start in range(0, len(keys), CHUNK_ROWS))
    return np.concatenate(
        [others.take(np.searchsorted(others, each), mode="clip") == each for each in chunks]
    )
