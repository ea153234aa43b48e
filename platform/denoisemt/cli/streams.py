"""The input and output of `translate` and `score-pairs`: files, pipes and the progress bar."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO, TypeVar

from denoisemt.base.errors import InputError
from denoisemt.base.storage.files import atomic
from denoisemt.data.lines import COMPRESSIONS, decode_lines, read_lines
from denoisemt.translation.arrivals import Arrivals

T = TypeVar("T")

WINDOW = 2048  # pairs


def input_lines(path: Path | None) -> tuple[Iterable[str], int | None]:
    """Return the lines, and for a file their number. Counting finds a bad line before any work."""
    if path and path.is_file():
        return read_lines(path), sum(1 for _ in read_lines(path))
    if path:
        return Arrivals(read_lines(path)), None
    # Python could not shut down while a thread was waiting on `sys.stdin` itself.
    stream = os.fdopen(sys.stdin.fileno(), "rb", closefd=False)
    return Arrivals(decode_lines(stream, "standard input")), None


def paired_lines(
    first: Path, second: Path
) -> tuple[Iterator[tuple[list[str], list[str]]], int | None]:
    """Return both files' lines, some at a time, and their number unless they come from pipes."""
    total = None
    if first.is_file() and second.is_file():
        total, other = (sum(1 for _ in read_lines(each)) for each in (first, second))
        if total != other:
            raise InputError(f"{first} has {total:,} lines, but {second} has {other:,}")

    def windows() -> Iterator[tuple[list[str], list[str]]]:
        readers = read_lines(first), read_lines(second)
        while any(sides := [[*islice(each, WINDOW)] for each in readers]):
            if len(sides[0]) != len(sides[1]):
                raise InputError(f"{first} and {second} have different numbers of lines")
            yield sides[0], sides[1]

    return windows(), total


@contextmanager
def output_file(path: Path | None) -> Iterator[TextIO]:
    """A file is replaced only when all is written, so it may also be the input."""
    if not path:
        yield sys.stdout
    elif path.suffix.lower() in COMPRESSIONS:
        raise InputError(f"{path}: --output writes plain text; to compress it, use a pipe")
    elif path.exists() and not path.is_file():  # a device, or a named pipe
        with path.open("w", encoding="utf-8", newline="\n") as file:
            yield file
    else:
        with (
            atomic(path.resolve()) as draft,
            draft.open("w", encoding="utf-8", newline="\n") as file,
        ):
            yield file


def with_bar(answers: Iterable[T], total: int | None, output: TextIO) -> Iterable[T]:
    """Show progress on a terminal, unless the answers themselves appear there."""
    if not sys.stderr.isatty() or output.isatty() or (total is None and sys.stdin.isatty()):
        return answers
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    def tracked() -> Iterator[T]:
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
            yield from bar.track(answers, total, description="Lines")

    return tracked()
