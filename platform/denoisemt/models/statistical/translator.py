"""A statistical translator: the lexicon's options, chosen and ordered by a language model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoisemt.models.statistical.language_model import LanguageModel, with_boundaries
from denoisemt.models.statistical.orthography import Orthography
from denoisemt.models.statistical.search import Options, Search

RARE_WORD = 8.0  # nats, for choosing among the words that the language model treats as one

Arrays = dict[str, NDArray[Any]]


def language_arrays(
    language: str, words: list[str], orthography: Orthography, trigrams: Sequence[NDArray[Any]]
) -> Arrays:
    """Return what a translator stores of one language. It holds none of its sentences."""
    text = json.dumps([words, asdict(orthography)]).encode()
    return {
        f"words {language}": np.frombuffer(text, np.uint8).copy(),
        f"trigrams {language}": trigrams[0],
        f"counts {language}": trigrams[1].astype(np.int32),
    }


def direction_arrays(source: str, target: str, options: Options) -> Arrays:
    return {f"{name} {source} {target}": each for name, each in options._asdict().items()}


class StatisticalTranslator:
    """Each language's frequent words are numbered. The next number is any rare word."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.arrays, self._words = arrays, dict[str, list[str]]()
        self._orthographies: dict[str, Orthography] = {}
        for language in (name.split()[1] for name in arrays if name.startswith("words ")):
            self._words[language], written = json.loads(arrays[f"words {language}"].tobytes())
            self._orthographies[language] = Orthography(**written)
        self._numbers = {k: {w: n for n, w in enumerate(v)} for k, v in self._words.items()}
        self._model, self._search = cache(self._build_model), cache(self._build_search)

    def translate(self, lines: Sequence[str], source: str, target: str) -> list[str]:
        split = [self._orthographies[source].split(line) for line in lines]
        found = self._search(source, target)([self._numbered(each, source) for each in split])
        known, join = self._words[target], self._orthographies[target].join
        return [
            join(known[word] if word < len(known) else words[position] for word, position in own)
            for words, own in zip(split, found, strict=True)
        ]

    def cross_entropy(self, lines: Sequence[str], language: str) -> float:
        """Return the language model's loss on the lines, in nats for each word and line end."""
        model, split = self._model(language), self._orthographies[language].split
        text = with_boundaries([self._numbered(split(x), language) for x in lines], model.boundary)
        losses = RARE_WORD * (text[2:] == model.boundary - 1)
        losses -= np.log(model.trigram(text[:-2], text[1:-1], text[2:]))
        scored = (text[1:-1] != model.boundary) | (text[2:] != model.boundary)
        return float(losses[scored].mean()) if scored.any() else np.inf

    def _numbered(self, words: Sequence[str], language: str) -> list[int]:
        numbers = self._numbers[language]
        return [numbers.get(word.lower(), len(numbers)) for word in words]

    def _build_model(self, language: str) -> LanguageModel:
        trigrams, counts = self.arrays[f"trigrams {language}"], self.arrays[f"counts {language}"]
        return LanguageModel(trigrams, counts, len(self._words[language]) + 2)

    def _build_search(self, source: str, target: str) -> Search:
        arrays = (self.arrays[f"{name} {source} {target}"] for name in Options._fields)
        return Search(Options._make(arrays), self._model(target))
