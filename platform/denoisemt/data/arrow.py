"""Training text in a memory-mapped Arrow file, with the hashes that cleaning compares."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from denoisemt.base.errors import InputError
from denoisemt.data.heldout import composed
from denoisemt.data.progress import with_progress
from denoisemt.data.readers import Row
from denoisemt.data.settings import read_shard
from denoisemt.data.texts import Text, batched, name_of, read_rows

BATCH_ROWS = 20_000
_PUNCTUATION = "".join(c for c in map(chr, range(2**16)) if unicodedata.category(c)[0] == "P")
# Unicode does not count ` and ´ as punctuation, but corpora use them as quotes.
_IGNORED = re.compile(rf"[\s`´{re.escape(_PUNCTUATION)}]")

Hashes = NDArray[np.uint64]


def sentence_hashes(lines: Sequence[str], cleaning_version: int) -> Hashes:
    """Hash lines regardless of case, spacing and punctuation. Only a blank line gets 0."""
    folded = map(str.casefold, lines)
    if cleaning_version == 1:  # punctuation counted, and so did the borders between words
        plain = (" ".join(line.split()) for line in folded)
    else:  # a line that is all punctuation keeps it, so as not to be blank
        plain = (_IGNORED.sub("", line) or "".join(line.split()) for line in folded)
    return np.array([xxh3_64_intdigest(line.encode()) if line else 0 for line in plain], np.uint64)


class StoredText:
    """The text of one shard of a corpus, and the hashes of the rows of all its shards."""

    def __init__(self, text: Text, shard: str, cleaning_version: int, folder: Path) -> None:
        self.languages, self.name = text.languages, name_of(text)
        first, step = read_shard(shard)
        # Rows are numbered before any is dropped, so that aligned files are cut alike.
        self.shard, self.shard_name = slice(first - 1, None, step), shard
        folder.mkdir()
        schema = pyarrow.schema([(language, pyarrow.large_string()) for language in self.languages])
        batches = with_progress(batched(read_rows(text), BATCH_ROWS), self.name, "rows read", len)
        with (
            pyarrow.ipc.new_stream(str(folder / "text"), schema) as writer,
            (folder / "hashes").open("wb") as file,
        ):
            for number, batch in enumerate(batches):
                sides = [composed(side) for side in zip(*batch, strict=True)]
                start = (first - 1 - number * BATCH_ROWS) % step
                writer.write_batch(pyarrow.record_batch([s[start::step] for s in sides], schema))
                rows = map("\n".join, zip(*sides, strict=True))
                exact = np.array([xxh3_64_intdigest(row.encode()) for row in rows], np.uint64)
                loose = [sentence_hashes(side, cleaning_version) for side in sides]
                file.write(np.stack([exact, *loose], 1).tobytes())
        self._table = pyarrow.ipc.open_stream(pyarrow.memory_map(str(folder / "text"))).read_all()
        if not len(self):
            raise InputError(f"{self.name}: shard {shard} has no lines")
        hashes = np.memmap(folder / "hashes", np.uint64, "r").reshape(-1, 1 + len(self.languages))
        self.row_hashes: Hashes = hashes[:, 0]
        self.sentence_hashes: Hashes = hashes[:, 1:]  # [rows of all shards, languages]

    def __len__(self) -> int:
        return len(self._table)

    def columns(self, chosen: NDArray[np.bool_]) -> Iterator[list[list[str]]]:
        """Yield the chosen rows in batches, each as a list of lines for each language."""
        for start in range(0, len(self), BATCH_ROWS):
            if (wanted := chosen[start : start + BATCH_ROWS]).any():
                batch = self._table.slice(start, BATCH_ROWS).filter(wanted)
                yield [column.to_pylist() for column in batch.columns]

    def rows(self, indices: Sequence[int]) -> list[Row]:
        columns = self._table.columns  # `take` would copy the whole table into memory
        return [tuple(column[index].as_py() for column in columns) for index in indices]
