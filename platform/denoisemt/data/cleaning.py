"""The rules that drop training rows. A row is dropped whole, so that later ones stay aligned."""

import logging
from collections import Counter
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from denoisemt.data.arrow import Hashes, StoredText
from denoisemt.data.readers import Row
from denoisemt.data.settings import DataSettings

CHUNK_ROWS = 1_000_000
# The ratio of lengths says little about short sentences: `Yes.` and `Ja, das ist so.`
RATIO_FROM_TOKENS = 16
# Longer rows are not held out, as they would slow down every validation.
HELD_OUT_CHARACTERS = 1000

Mask = NDArray[np.bool_]

log = logging.getLogger(__name__)


class Cleaner:
    """A cleaner marks the rows that are kept, and counts each other row under its first fault."""

    def __init__(self, text: StoredText, data: DataSettings, version: int) -> None:
        self.text, self.data = text, data
        self.dropped: Counter[str] = Counter()
        self.kept: Mask = np.ones(len(text), bool)
        self._leading = 0  # of the kept rows, how many failed `check_lengths` before one passed
        self._has_passed = False
        shard, empty = text.shard, text.sentence_hashes.min(1) == 0
        self._drop("empty", empty[shard])
        if data.drop_duplicates and version == 1:  # it saw only the shard's own rows
            self._drop("duplicate", _repeats(text.row_hashes[shard]))
        elif data.drop_duplicates:
            self._drop("duplicate", _repeats(text.row_hashes)[shard])
        if version > 1 and shard.step > 1:
            self._drop_other_shards(empty)

    def _drop_other_shards(self, empty: Mask) -> None:
        """Leave each sentence to the shard that it first appears in, on either side of a pair."""
        shard, foreign = self.text.shard, np.zeros_like(self.kept)
        for side in self.text.sentence_hashes.T:
            first = ~_repeats(np.where(empty, 0, side))[shard]
            foreign |= ~_among(side[shard], side[shard][first])
        if self.data.drop_duplicates:
            self._drop("in_other_shard", foreign)
        elif count := (self.kept & foreign).sum():
            log.warning(
                "%s: %d rows of shard %s have a sentence that another shard has too; "
                "set data.drop_duplicates=true to drop them",
                *(self.text.name, count, self.text.shard_name),
            )

    def drop_overlap(self, held_out: Mapping[str, Hashes]) -> None:
        """Drop the rows that have a validation or test sentence on either side."""
        sides = self.text.sentence_hashes[self.text.shard].T
        for language, side in zip(self.text.languages, sides, strict=True):
            if self.data.drop_overlap and language in held_out:
                self._drop("overlap", _among(side, held_out[language]))

    def hold_out(self, one_in: int, most: int) -> list[Row]:
        """Take out the rows with the lowest hashes, which no order, format or seed can change."""
        count = min(most, int(self.kept.sum()) // one_in)
        if not count:
            return []
        hashes = np.where(self.kept, self.text.row_hashes[self.text.shard], np.iinfo(np.uint64).max)
        lowest = np.argpartition(hashes, 2 * count)[: 2 * count]
        indices = lowest[np.argsort(hashes[lowest])].tolist()
        chosen = [
            (index, row)
            for index, row in zip(indices, self.text.rows(indices), strict=True)
            if max(map(len, row)) <= HELD_OUT_CHARACTERS
        ][:count]
        self.kept[[index for index, _ in chosen]] = False
        return [row for _, row in chosen]

    def check_lengths(self, lengths: NDArray[np.int64], median_ratio: float) -> Mask:
        """Return which rows of a batch to keep, given their [languages, rows] token counts."""
        longest, limit = lengths.max(0), self.data.max_ratio
        faults = {"empty": lengths.min(0) == 0, "too_long": longest > self.data.max_length}
        if limit and len(lengths) == 2:
            first, second = lengths[0], lengths[1] * median_ratio
            uneven = (first > limit * second) | (second > limit * first)
            faults["length_ratio"] = uneven & (longest >= RATIO_FROM_TOKENS)
        fits = np.ones(len(longest), bool)
        for reason, faulty in faults.items():
            self.dropped += Counter({reason: int((fits & faulty).sum())})
            fits &= ~faulty
        if not self._has_passed:
            self._has_passed = bool(fits.any())
            self._leading += int(fits.argmax()) if self._has_passed else len(fits)
        return fits

    def first_row(self) -> Row:
        """Return the first row that is trained on, once the lengths have been checked."""
        return self.text.rows([int(np.flatnonzero(self.kept)[self._leading])])[0]

    def _drop(self, reason: str, faulty: Mask) -> None:
        self.dropped += Counter({reason: int((self.kept & faulty).sum())})
        self.kept &= ~faulty


def _repeats(hashes: Hashes) -> Mask:
    """Mark each value that an earlier one equals."""
    order = np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    repeats = np.zeros(len(hashes), bool)
    repeats[order[1:][ordered[1:] == ordered[:-1]]] = True
    return repeats


def _among(hashes: Hashes, others: Hashes) -> Mask:
    """Return `np.isin(hashes, others)` with far less memory. A blank line is always among them."""
    others = np.sort(np.append(others, np.uint64(0)))
    chunks = np.split(hashes, range(CHUNK_ROWS, len(hashes), CHUNK_ROWS))
    return np.concatenate(
        [others.take(np.searchsorted(others, each), mode="clip") == each for each in chunks]
    )
