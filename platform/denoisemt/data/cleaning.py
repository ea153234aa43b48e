"""The rules that drop training rows. A row is dropped whole, so that later ones stay aligned."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from denoisemt.base.errors import InputError
from denoisemt.base.migrate import CleaningRules
from denoisemt.data.counts import reasons_text
from denoisemt.data.heldout import composed
from denoisemt.data.progress import with_progress
from denoisemt.data.readers import Row
from denoisemt.data.settings import DataSettings, read_shard
from denoisemt.data.texts import Text, batched, name_of, read_rows

BATCH_ROWS = 20_000
CHUNK_ROWS = 1_000_000
# The ratio of lengths says little about short sentences: `Yes.` and `Ja, das ist so.`
RATIO_FROM_TOKENS = 16
# Longer rows are not held out, as they would slow down every validation.
HELD_OUT_CHARACTERS = 1000
_PUNCTUATION = "".join(c for c in map(chr, range(2**16)) if unicodedata.category(c)[0] == "P")
# Unicode does not count ` and ´ as punctuation, but corpora use them as quotes.
_IGNORED = re.compile(rf"[\s`´{re.escape(_PUNCTUATION)}]")

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

log = logging.getLogger(__name__)


class TrainingText:
    """One shard of a corpus in a memory-mapped file, and a mask of the rows that are kept.

    Each other row is counted under its first fault. Hashes are kept for the rows of all shards.
    """

    def __init__(
        self, text: Text, shard: str, data: DataSettings, rules: CleaningRules, folder: Path
    ) -> None:
        self.languages, self.name, self.data, self.rules = (
            text.languages,
            name_of(text),
            data,
            rules,
        )
        first, step = read_shard(shard)
        # Rows are numbered before any is dropped, so that aligned files are cut alike.
        self._shard = own = slice(first - 1, None, step)
        self._table, hashes = self._store(text, folder)
        if not len(self._table):
            raise InputError(f"{self.name}: shard {shard} has no lines")
        self._row_hashes, self._side_hashes = hashes[own, 0], hashes[own, 1:].T
        self.kept: Mask = np.ones(len(self._table), bool)
        self.dropped: Counter[str] = Counter()

        empty = hashes[:, 1:].min(1) == 0
        self._drop("empty", empty[own])
        if data.drop_duplicates and rules.across_shards:
            self._drop("duplicate", _repeats(hashes[:, 0])[own])
        elif data.drop_duplicates:
            self._drop("duplicate", _repeats(self._row_hashes))
        # Each sentence is left to the shard that it first appears in, on either side of a pair.
        foreign = np.zeros_like(self.kept)
        for side in hashes[:, 1:].T if rules.across_shards and step > 1 else ():
            foreign |= ~_among(side[own], side[own][~_repeats(np.where(empty, 0, side))[own]])
        if data.drop_duplicates:
            self._drop("in_other_shard", foreign)
        elif count := (self.kept & foreign).sum():
            cause = f"{count} rows of shard {shard} have a sentence that another shard has too"
            log.warning("%s: %s; set data.drop_duplicates=true to drop them", self.name, cause)

    def _store(self, text: Text, folder: Path) -> tuple[pyarrow.Table, Hashes]:
        """Write the shard's text, and for every row an exact hash and a loose one of each side."""
        folder.mkdir()
        schema = pyarrow.schema([(language, pyarrow.large_string()) for language in self.languages])
        batches = with_progress(batched(read_rows(text), BATCH_ROWS), self.name, "rows read", len)
        with (
            pyarrow.ipc.new_stream(str(folder / "text"), schema) as writer,
            (folder / "hashes").open("wb") as file,
        ):
            for number, batch in enumerate(batches):
                sides, step = (
                    [composed(side) for side in zip(*batch, strict=True)],
                    self._shard.step,
                )
                start = (self._shard.start - number * BATCH_ROWS) % step
                writer.write_batch(pyarrow.record_batch([s[start::step] for s in sides], schema))
                rows = map("\n".join, zip(*sides, strict=True))
                exact = np.array([xxh3_64_intdigest(row.encode()) for row in rows], np.uint64)
                file.write(np.stack([exact, *map(self._loose_hashes, sides)], 1).tobytes())
        table = pyarrow.ipc.open_stream(pyarrow.memory_map(str(folder / "text"))).read_all()
        return table, np.memmap(folder / "hashes", np.uint64, "r").reshape(-1, 1 + len(schema))

    def _loose_hashes(self, lines: Sequence[str]) -> Hashes:
        """Hash lines regardless of case, spacing and punctuation. Only a blank line gets 0."""
        folded = map(str.casefold, lines)
        if self.rules.ignore_punctuation:  # a line that is all punctuation keeps it
            plain = (_IGNORED.sub("", line) or "".join(line.split()) for line in folded)
        else:
            plain = (" ".join(line.split()) for line in folded)
        return np.array([xxh3_64_intdigest(x.encode()) if x else 0 for x in plain], np.uint64)

    def columns(self, chosen: Mask) -> Iterator[list[list[str]]]:
        """Yield the chosen rows in batches, each as a list of lines for each language."""
        for start in range(0, len(chosen), BATCH_ROWS):
            if (wanted := chosen[start : start + BATCH_ROWS]).any():
                batch = self._table.slice(start, BATCH_ROWS).filter(wanted)
                yield [column.to_pylist() for column in batch.columns]

    def rows(self, indices: Iterable[int]) -> list[Row]:
        columns = self._table.columns  # `take` would copy the whole table into memory
        return [tuple(column[index].as_py() for column in columns) for index in indices]

    def drop_overlap(self, held_out: Mapping[str, Sequence[str]]) -> None:
        """Drop the rows that have a validation or test sentence on either side."""
        for language, side in zip(self.languages, self._side_hashes, strict=True):
            if self.data.drop_overlap and language in held_out:
                self._drop("overlap", _among(side, self._loose_hashes(held_out[language])))
        if not self.kept.any():
            raise self.nothing_left()

    def hold_out(self, one_in: int, most: int) -> list[Row]:
        """Take out the rows with the lowest hashes, which no order, format or seed can change."""
        count = min(most, int(self.kept.sum()) // one_in)
        hashes = np.where(self.kept, self._row_hashes, np.iinfo(np.uint64).max)
        lowest = np.argpartition(hashes, 2 * count)[: 2 * count]
        indices = lowest[np.argsort(hashes[lowest])].tolist()
        rows = zip(indices, self.rows(indices), strict=True)
        chosen = [(n, row) for n, row in rows if max(map(len, row)) <= HELD_OUT_CHARACTERS][:count]
        self.kept[[n for n, _ in chosen]] = False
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
            self._drop(reason, faulty, fits)
        return fits

    def nothing_left(self) -> InputError:
        keys = {"too_long": "data.max_length and method.max_length", "overlap": "data.drop_overlap"}
        remedy = " and ".join(key for reason, key in keys.items() if self.dropped[reason])
        cause = f"no {'pair' if self.languages[1:] else 'line'} is left after dropping"
        see = f"; see {remedy}" if remedy else ""
        return InputError(f"{self.name}: {cause} {reasons_text(self.dropped)}{see}")

    def _drop(self, reason: str, faulty: Mask, kept: Mask | None = None) -> None:
        kept = self.kept if kept is None else kept
        self.dropped += Counter({reason: int((kept & faulty).sum())})
        kept &= ~faulty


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
