"""What a user may bring: fastText's `.vec` files, or a list of words with their translations."""

import csv
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from denoisemt.base.errors import InputError
from denoisemt.data.lines import read_lines
from denoisemt.data.normalisation import normalise
from denoisemt.data.sources import Source
from denoisemt.training.lexicon.words import Words

MAX_ENTRIES = 1_000_000
MAX_DIMENSIONS = 4096
SEPARATORS = {"\t": "a tab", ";": "a semicolon", ",": "a comma", " ": "a space"}


def read_vectors(source: Source, words: Words) -> Tensor:
    """[words, size]; zero for a word that the file lacks. Of `The` and `the`, the first counts."""
    wanted, vectors = words.numbers, None
    for number, line in _lines(source):
        place = f"{source.name}, line {number}"
        word, _, rest = line.replace("\t", " ").partition(" ")
        if vectors is None:
            heading = word.isdecimal() and rest.strip().isdecimal()  # the count, and the size
            size = int(rest[:9]) if heading else len(_numbers(rest, place))
            if not 2 <= size <= MAX_DIMENSIONS:
                raise InputError(f"{place}: vectors need 2 to {MAX_DIMENSIONS} numbers, not {size}")
            vectors = torch.zeros(len(words), size)
            if heading:
                continue
        if (row := wanted.pop(normalise(word), None)) is not None:
            vector = _numbers(rest, place)
            if len(vector) != size:
                raise InputError(f"{place}: has {len(vector)} numbers, not {size}")
            vectors[row] = vector
            if not wanted:
                break
    if vectors is None or not vectors.any():
        raise InputError(f"{source.name}: holds no vector for a word of the training text")
    return vectors


def _numbers(text: str, place: str) -> Tensor:
    try:
        numbers = torch.from_numpy(np.array(text.split(), dtype=np.float64)).float()
    except ValueError as error:
        raise InputError(f"{place}: expected a word and its numbers ({error})") from error
    if not numbers.isfinite().all():
        raise InputError(f"{place}: holds a number that is not finite")
    return numbers


def read_word_list(source: Source, languages: tuple[str, str]) -> list[tuple[str, str]]:
    """Normalised pairs, in the file's order. A heading of the two language codes sets the order."""
    lines: list[tuple[int, str]] = []
    for number, line in _lines(source):
        if len(lines) == MAX_ENTRIES:
            raise InputError(f"{source.name}: a word list may have {MAX_ENTRIES:,} entries at most")
        lines.append((number, line))
    # Any of these can also be a word, so the separator is the first that splits the most lines.
    sample = [line for _, line in lines[:1000]]
    separator = max(SEPARATORS, key=lambda s: sum(len(_cells(line, s)) > 1 for line in sample))
    pairs = []
    for number, line in lines:
        cells = [normalise(cell) for cell in _cells(line, separator)]
        if len(cells) == 2 and all(cells):
            pairs.append((cells[0], cells[1]))
        elif cells:
            raise InputError(
                f"{source.name}, line {number}: expected a word, {SEPARATORS[separator]} and a "
                f"translation, not {line[:80]!r}"
            )
    if pairs and sorted(pairs[0]) == sorted(map(normalise, languages)):
        heading = pairs.pop(0)
        pairs = pairs if heading[0] == normalise(languages[0]) else [(b, a) for a, b in pairs]
    if not pairs:
        raise InputError(f"{source.name} is empty")
    return pairs


def _cells(line: str, separator: str) -> list[str]:
    """Those that hold text. Only CSV has quotes; elsewhere a quote is a word."""
    if separator in ";,":
        try:
            cells = next(csv.reader([line], delimiter=separator))
        except csv.Error:
            cells = [line]
    else:
        cells = line.split(separator)
    return [cell for cell in cells if cell.strip()]


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    lines = enumerate(read_lines(source.path, source.name), 1)
    return ((number, line) for number, line in lines if line.strip())
