"""Training text held by `datasets`, on disk, so that its size does not matter."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import datasets

from denoisemt.errors import InputError

BATCH_ROWS = 10_000


def load_rows(
    languages: Sequence[str], read: Callable[[], Iterable[Sequence[str]]], scratch: Path
) -> datasets.Dataset:
    """A table with a column for each language."""

    def rows() -> Iterator[dict[str, str]]:
        for row in read():
            yield dict(zip(languages, row, strict=True))

    features = datasets.Features({language: datasets.Value("string") for language in languages})
    was_quiet = datasets.are_progress_bars_disabled()
    datasets.disable_progress_bars()
    try:
        return datasets.Dataset.from_generator(rows, features, cache_dir=str(scratch))
    except datasets.exceptions.DatasetGenerationError as error:
        if isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
        raise
    finally:
        if not was_quiet:
            datasets.enable_progress_bars()


def iterate_rows(table: datasets.Dataset) -> Iterator[list[tuple[str, ...]]]:
    for batch in table.iter(BATCH_ROWS):
        yield list(zip(*batch.values(), strict=True))
