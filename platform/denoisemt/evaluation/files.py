"""Read translations that are given as plain files, or as lists of lines."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from denoisemt.base.errors import InputError
from denoisemt.data.lines import read_lines
from denoisemt.evaluation import metrics

Lines = str | Path | Iterable[str]


def read_aligned(hypotheses: Lines, references: Sequence[Lines]) -> list[list[str]]:
    """Return the lines of the hypotheses, then those of each reference."""
    sides = hypotheses, *references
    lines = [list(read_lines(Path(s)) if isinstance(s, str | Path) else s) for s in sides]
    try:
        metrics.check_aligned(lines[0], lines[1:])
    except InputError as error:
        if not all(isinstance(side, str | Path) for side in sides):
            raise
        names = " and ".join(map(str, references))
        raise InputError(f"{hypotheses} against {names}: {error}") from None
    for each in lines[1:]:
        metrics.warn_of_mixed_accents(lines[0], each)
    return lines
