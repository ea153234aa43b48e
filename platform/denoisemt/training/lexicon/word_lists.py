"""A user's word list: a table with a word and its translation on each row."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from denoisemt.base.errors import InputError
from denoisemt.data.normalisation import normalise
from denoisemt.data.readers.columns import find_columns
from denoisemt.data.readers.delimited import Record, is_quoted, split, table_lines
from denoisemt.data.sources import Source

MAX_ENTRIES = 1_000_000
SEPARATORS = {"\t": "a tab", ";": "a semicolon", ",": "a comma", "|": "a bar", " ": "a space"}


def read_word_list(source: Source, languages: tuple[str, str]) -> list[tuple[str, str]]:
    """Return the normalised pairs in the file's order, each in the order of `languages`."""
    head, lines, declared = table_lines(source)

    def rows(text: Iterable[str], separator: str) -> Iterator[Record]:
        quoted = not separator.isspace() or is_quoted(head, separator)
        # A typed list may have spaces after a closing quote.
        for line, cells in split(source, text, separator, quoted, strict=False):
            yield line, [*filter(str.strip, cells)]

    separator = declared or max(
        SEPARATORS, key=lambda x: sum(len(c) == 2 for _, c in rows(head, x))
    )
    pairs: list[tuple[str, str]] = []
    swapped = False
    for index, (line, cells) in enumerate(rows(lines, separator)):
        words = [normalise(cell) for cell in cells]
        if len(words) != 2 or not all(words) or "\n" in "".join(cells):
            name = SEPARATORS.get(separator, repr(separator))
            found = separator.join(cells)[:80]
            raise source.error(line, f"expected a word, {name} and a translation, not {found!r}")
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
