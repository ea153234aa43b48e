"""A user's word vectors, in fastText's `.vec` format."""

import numpy as np
import torch
from torch import Tensor

from denoisemt.base.errors import InputError
from denoisemt.data.normalisation import normalise
from denoisemt.data.sources import Source
from denoisemt.training.lexicon.words import Words

MAX_DIMENSIONS = 4096


def read_vectors(source: Source, words: Words) -> Tensor:
    """Return [words, size], zero for a missing word. Of `The` and `the`, the first is used."""
    wanted, vectors = words.normalised, None
    for number, line in enumerate(source.lines(), 1):
        if not line.strip():
            continue
        place = f"{source.name}, line {number}"
        word, _, rest = line.replace("\t", " ").partition(" ")
        if vectors is None:
            header = word.isdecimal() and rest.strip().isdecimal()  # the word count and the size
            size = int(rest[:9]) if header else len(_numbers(rest, place))
            if not 2 <= size <= MAX_DIMENSIONS:
                raise InputError(f"{place}: vectors need 2 to {MAX_DIMENSIONS} numbers, not {size}")
            vectors = torch.zeros(len(words), size)
            if header:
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
