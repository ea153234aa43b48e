"""Training text held by `datasets`, on disk, so that its size does not matter."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import datasets
import numpy as np
import pyarrow
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from denoisemt.data.heldout import composed
from denoisemt.data.progress import with_progress
from denoisemt.data.readers import Row
from denoisemt.data.texts import Text, batched, name_of, read_rows

BATCH_ROWS = 20_000

Keys = NDArray[np.uint64]


def sentence_keys(lines: Sequence[str]) -> Keys:
    """Equal for sentences that differ only in case and spacing, and 0 for an empty one."""
    plain = (" ".join(line.casefold().split()) for line in lines)
    return np.array([xxh3_64_intdigest(line.encode()) if line else 0 for line in plain], np.uint64)


class StoredText:
    """A corpus's rows, with the hashes that cleaning compares them by. All is memory-mapped."""

    def __init__(self, text: Text, shard: str, folder: Path) -> None:
        self.languages, self.name = text.languages, name_of(text)
        folder.mkdir()
        schema = pyarrow.schema([(language, pyarrow.large_string()) for language in self.languages])
        batches = batched(read_rows(text, shard), BATCH_ROWS)
        with (
            pyarrow.ipc.new_stream(str(folder / "text"), schema) as writer,
            (folder / "keys").open("wb") as file,
        ):
            for batch in with_progress(batches, self.name, "rows read", len):
                sides = [composed(side) for side in zip(*batch, strict=True)]
                writer.write_batch(pyarrow.record_batch(sides, schema))
                rows = map("\n".join, zip(*sides, strict=True))
                exact = np.array([xxh3_64_intdigest(row.encode()) for row in rows], np.uint64)
                np.stack([exact, *map(sentence_keys, sides)], 1).tofile(file)
        self._table = datasets.Dataset.from_file(str(folder / "text")).with_format("arrow")
        keys = np.memmap(folder / "keys", np.uint64, "r").reshape(len(self), -1)
        self.row_keys: Keys = keys[:, 0]
        self.sentence_keys: Keys = keys[:, 1:]  # [rows, languages]

    def __len__(self) -> int:
        return len(self._table)

    def columns(self, chosen: NDArray[np.bool_]) -> Iterator[list[list[str]]]:
        """The chosen rows in order, a batch at a time: its lines in each language."""
        for number, table in enumerate(self._table.iter(BATCH_ROWS)):
            if (wanted := chosen[number * BATCH_ROWS : (number + 1) * BATCH_ROWS]).any():
                yield [column.to_pylist() for column in table.filter(wanted).columns]

    def rows(self, places: Sequence[int]) -> list[Row]:
        columns = self._table[list(places)].to_pydict().values() if len(places) else []
        return list(zip(*columns, strict=True))
