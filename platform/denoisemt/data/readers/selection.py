"""The rule that all tables share: each language's text is identified, or the file is refused."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from denoisemt.base.errors import InputError
from denoisemt.data.language_names import CODE, Words
from denoisemt.data.lines import LONG_SEGMENT, MAX_LINE_BYTES
from denoisemt.data.readers import Row
from denoisemt.data.readers.columns import expected_but_found, find_columns, find_roles
from denoisemt.data.readers.row_codes import RowCodes, code_columns, find_row_codes, side_of
from denoisemt.data.readers.running_text import SAMPLE_ROWS, holds_keys, sample_columns
from denoisemt.data.sources import Source

Place = int | str  # a line's number, or words such as "record 3"
Indices = tuple[int | None, ...]  # of each language's cell
# The same indices for all rows, or a function that finds a row's and gives None to leave it out.
Picker = Indices | Callable[[Row, Place], Indices | None]

log = logging.getLogger(__name__)


class Selection:
    """A selection picks the languages' cells from one file's rows, by the cells' labels."""

    def __init__(self, source: Source, languages: Words, chosen: tuple[object, ...] | None) -> None:
        self.source, self.languages, self.chosen = source, languages, chosen
        self._labels: dict[str, Place] = {}  # each label, and where it is first seen
        self._missing = set(range(len(languages)))

    def error(self, place: Place, cause: object) -> InputError:
        where = f"line {place}" if isinstance(place, int) else place
        return InputError(f"{self.source.name}, {where}: {cause}")

    def indices(self, labels: Words, place: Place) -> Indices:
        found = self._find(labels, place)
        if self._missing:
            self._missing -= {side for side, index in enumerate(found) if index is not None}
            if len(self._labels) < 100:
                self._labels |= {each: place for each in labels if each not in self._labels}
        return found

    def row(self, labels: Words, cells: Row, place: Place) -> Row:
        """Return the languages' cells. A language that has no label gets an empty one."""
        row = ["" if index is None else cells[index] for index in self.indices(labels, place)]
        if max(map(len, row)) > MAX_LINE_BYTES:
            raise self.error(place, LONG_SEGMENT)
        return row

    def labels(self, codes: Sequence[str | None], roles: Words) -> Words:
        """Label a bilingual file's sides by its codes, or by their roles if `columns` has those."""
        by_role = self.chosen and set(self.chosen) <= set(roles)
        return roles if by_role else tuple(c or role for c, role in zip(codes, roles, strict=True))

    def picker(self, names: Words, sample: Sequence[Row], place: Place) -> Picker:
        """Identify a table's columns by their `names`, or else by the codes in its rows."""
        roles = {n for side in find_roles(names) or () for n in side}
        named = self._find(names, place)
        if not self.chosen and (None in named or roles.intersection(named)):
            if codes := find_row_codes(names, sample, self.languages):
                return partial(self._by_codes, codes)
            mistaken = roles.intersection(named, code_columns(names, sample, self.languages))
            if mistaken or not any(names):
                raise self.error(place, "rows name their languages, but not the text; give columns")
        return self.indices(names, place)

    def _by_codes(self, codes: RowCodes, cells: Row, place: Place) -> Indices | None:
        found = self.indices(codes.languages(cells), place)
        return None if None in found else tuple(codes.texts[index or 0] for index in found)

    def _find(self, labels: Words, place: Place) -> Indices:
        try:
            return find_columns(labels, self.languages, self.chosen)
        except InputError as error:
            raise self.error(place, error) from None

    def require_all(self) -> None:
        if self._missing and self._labels:
            cause = expected_but_found(list(self._labels), self.chosen or self.languages)
            place = next(iter(self._labels.values()))
            raise self.error(place, f"{cause}; check the job's languages, or give columns")

    def checked(self, rows: Iterable[Row | None]) -> Iterator[Row]:
        """Yield a reader's rows, unless a language is absent or its column does not hold text."""
        kept = self._without_other_pairs(rows)
        head = list(islice(kept, SAMPLE_ROWS))
        for language, cells in zip(self.languages, sample_columns(head), strict=False):
            codes = [
                c for c in cells if CODE.fullmatch(c) and side_of(c, self.languages) is not None
            ]
            if not self.chosen and (holds_keys(cells) or 2 * len(codes) > len(cells) > 1):
                raise InputError(
                    f"{self.source.name}: what was taken for {language} holds numbers, codes or "
                    f"URLs such as {cells[0][:40]!r}, and not text; give columns"
                )
        yield from chain(head, kept)
        self.require_all()

    def _without_other_pairs(self, rows: Iterable[Row | None]) -> Iterator[Row]:
        others = 0
        for row in rows:
            if row is None:
                others += 1
            else:
                yield row
        if others:
            log.warning(
                "%s: %d rows name other languages, and are left out", self.source.name, others
            )
