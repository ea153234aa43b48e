"""The rule that all tables share: each language's text is identified, or the file is refused."""

import functools
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from denoisemt.base.errors import InputError
from denoisemt.data.languages import CODE, is_language, spelled_as
from denoisemt.data.lines import MAX_LINE_BYTES, TOO_LONG, on_one_line
from denoisemt.data.readers import SAMPLE_ROWS, Labels, Row, Unit
from denoisemt.data.readers.columns import (
    expected_but_found,
    filled_columns,
    find_columns,
    find_roles,
    holds_keys,
    text_columns,
)
from denoisemt.data.sources import Source

_SIDES = (r"source|src|input|^from|^sl$", r"target|tgt|trg|output|^to(?![a-z])|^to_?lang|^tl$")
_SAYS_LANGUAGE = re.compile(r"lang|locale|pair|direction|^(from|to|sl|tl|lp)$", re.IGNORECASE)

Picked = Iterator[tuple[int | str, list[Any]]]  # each row's place, and its cell for each language

log = logging.getLogger(__name__)


def pick(source: Source, units: Iterator[Unit], languages: Labels, chosen: Labels | None) -> Picked:
    """Pick each language's cell by its label. A row that lacks a language gets an empty one."""
    head, missing, others = [*islice(units, SAMPLE_ROWS)], {*range(len(languages))}, 0
    by_codes = _row_codes(source, head, languages) if head and not chosen else None
    seen: dict[str, None] = {}
    known: Labels | None = None
    for place, labels, cells in chain(head, units):
        if by_codes:
            labels, cells = by_codes(labels, cells)
        if labels != known:
            known, found = labels, columns_at(source, place, labels, languages, chosen)
            missing -= {side for side, index in enumerate(found) if index is not None}
            seen |= dict.fromkeys(labels[: max(0, 100 - len(seen))])
        if by_codes and None in found:
            others += 1
        else:
            yield place, ["" if n is None else cells[n] for n in found]
    if missing and seen:
        cause = expected_but_found([*seen], chosen or languages)
        raise source.error(head[0][0], f"{cause}; check the job's languages, or give columns")
    if others:
        log.warning("%s: %d rows name other languages, and are left out", source.name, others)


def columns_at(
    source: Source, place: int | str, labels: Labels, languages: Labels, chosen: Labels | None
) -> tuple[int | None, ...]:
    try:
        return find_columns(labels, languages, chosen)
    except InputError as error:
        raise source.error(place, error) from None


def as_text(source: Source, rows: Picked, languages: Labels) -> Iterator[Row]:
    """Yield rows whose cells are each one line of text."""
    for place, row in rows:
        try:
            joined = "".join(row)
        except TypeError:
            for language, cell in zip(languages, row, strict=True):
                if not isinstance(cell, str | None):
                    cause = f"{language} is not text, but {str(cell)[:40]}; give columns"
                    raise source.error(place, cause) from None
            joined = "".join(row := [cell or "" for cell in row])
        try:
            if len(joined.encode()) > MAX_LINE_BYTES:
                raise source.error(place, TOO_LONG)
        except UnicodeEncodeError:
            raise source.error(place, "holds half of a \\u surrogate pair") from None
        yield [*map(on_one_line, row)] if "\n" in joined or "\0" in joined else row


def refuse_keys(source: Source, sample: Sequence[Row], languages: Labels) -> None:
    """Refuse a column that does not hold text, whatever its heading says."""
    for language, cells in zip(languages, filled_columns(sample), strict=False):
        codes = sum(bool(CODE.fullmatch(x)) and _side(x, languages) is not None for x in cells)
        if holds_keys(cells) or 2 * codes > len(cells) > 1:
            raise InputError(
                f"{source.name}: what was taken for {language} holds numbers, codes or URLs "
                f"such as {cells[0][:40]!r}, and not text; give columns"
            )


def code_columns(names: Labels, rows: Sequence[Row], languages: Labels) -> list[int]:
    """Return the columns in which most cells name a language, or a pair of them."""

    def holds_codes(name: str, cells: list[str]) -> bool:
        said = _SAYS_LANGUAGE.search(name)
        first = [_halves(cell)[0] for cell in cells]
        codes = [x for x in first if is_language(x, languages) or (said and CODE.fullmatch(x))]
        # A column that always says `no` is not Norwegian.
        ours = any(_side(code, languages) is not None for code in codes)
        return 2 * len(codes) > len(cells) and bool(ours or said or not name)

    return [n for n, name in enumerate(names) if holds_codes(name, [row[n] for row in rows])]


def _row_codes(
    source: Source, head: list[Unit], languages: Labels
) -> Callable[[Labels, Sequence[Any]], tuple[Labels, Sequence[Any]]] | None:
    """If rows name their own languages, return a function that labels a row's texts by them."""
    place, names, _ = max(head, key=lambda unit: len(unit[1]))

    def in_order(labels: Labels, cells: Sequence[Any]) -> Sequence[Any]:  # records may lack keys
        return (
            cells if labels == names else [*map(dict(zip(labels, cells, strict=True)).get, names)]
        )

    named = columns_at(source, place, names, languages, None)
    if len(names) < 3 or (None not in named and [[n] for n in named] != find_roles(names)):
        return None
    rows = [[x if isinstance(x, str) else "" for x in in_order(*unit[1:])] for unit in head]
    if not (codes := code_columns(names, rows, languages)):
        return None
    rest = [n for n in range(len(names)) if n not in codes]
    roles = [n for side in find_roles(tuple(names[n] for n in rest)) or () for n in side]
    texts = [rest[n] for n in roles or text_columns([[row[n] for n in rest] for row in rows])]
    texts.sort(key=lambda n: not roles and bool(re.search(_SIDES[1], names[n].lower())))
    sides = [[n for n in codes if re.search(side, names[n].lower())][:1] for side in _SIDES]
    if not any(sides) and len(codes) == 2:
        sides = [codes[:1], codes[1:]]
    pairs = [n for n in codes if any(_is_pair(names[n], row[n], languages) for row in rows)]
    if len(texts) != 2 or not (any(sides) or pairs):
        return None

    def relabel(labels: Labels, cells: Sequence[Any]) -> tuple[Labels, Sequence[Any]]:
        row = in_order(labels, cells)
        if any(sides):
            found = _completed(*(str(row[side[0]]) if side else None for side in sides), languages)
        else:
            found = _halves(str(row[pairs[0]]))
        return found, [row[n] for n in texts]

    return relabel


@functools.lru_cache(maxsize=1024)
def _completed(source: str | None, target: str | None, languages: Labels) -> Labels:
    """If a table names the language of only one side, the other has the job's other language."""
    if source is None or target is None:
        side = _side(source or target or "", languages)
        other = "" if side is None or len(languages) == 1 else languages[1 - side]
        source, target = source or other, target or other
    return (source, target) if source != target else (source, "")


def _halves(cell: str) -> Labels:
    """Split a cell such as `en-de` or `eng>deu`. Any other text stays whole."""
    found = re.fullmatch(r"([^\W\d_]{2,20}) ?(?:->|[-_>→2/]) ?([^\W\d_][\w-]{1,20})", cell)
    return found.groups() if found else (cell, "")


def _is_pair(name: str, cell: str, languages: Labels) -> bool:
    said = re.search(r"pair|direction|^lp$", name, re.IGNORECASE)
    return bool(said) or {_side(half, languages) for half in _halves(cell)} == {0, 1}


def _side(text: str, languages: Labels) -> int | None:
    return next((n for n, x in enumerate(languages) if spelled_as(x, [text], languages)), None)
