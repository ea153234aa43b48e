"""A user's word list: a table with a word and its translation on each row."""

from contextlib import suppress

from denoisemt.base.errors import InputError
from denoisemt.data.normalisation import normalise
from denoisemt.data.readers.columns import find_columns
from denoisemt.data.readers.delimited import SEPARATORS, Splitter
from denoisemt.data.settings import SourceSettings
from denoisemt.data.sources import Source

MAX_ENTRIES = 1_000_000


def read_word_list(source: Source, languages: tuple[str, str]) -> list[tuple[str, str]]:
    """Return the normalised pairs in the file's order, each in the order of `languages`."""
    table = Splitter(source, SourceSettings(source.name), word_list=True)
    (separator, _), records = table.records(tabs=False)
    pairs: list[tuple[str, str]] = []
    swapped = False
    for index, (line, cells) in enumerate(records):
        words = [normalise(cell) for cell in cells]
        if len(words) != 2 or not all(words) or "\n" in "".join(cells):
            name = SEPARATORS.get(separator, repr(separator))
            found = separator.join(cells)[:80]
            raise table.error(line, f"expected a word, {name} and a translation, not {found!r}")
        # `de`, `en` and `source` are words too, so only the first row can be a header.
        with suppress(InputError):  # both cells name one language, as in `deutsch german`
            if index == 0 and None not in (columns := find_columns(tuple(cells), languages)):
                swapped = columns == (1, 0)
                continue
        if len(pairs) == MAX_ENTRIES:
            raise InputError(f"{source.name}: a word list may have {MAX_ENTRIES:,} entries at most")
        pairs.append((words[swapped], words[not swapped]))
    if not pairs:
        raise InputError(f"{source.name} is empty")
    return pairs
