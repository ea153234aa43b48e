"""A statistical translator: the lexicon's options, chosen and ordered by a language model."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from denoisemt.base.storage.files import write_json
from denoisemt.data.settings import LanguagePair
from denoisemt.training.lexicon.language_model import LanguageModel, Numbers, with_boundaries
from denoisemt.training.lexicon.options import Options
from denoisemt.training.lexicon.orthography import Orthography
from denoisemt.training.lexicon.search import Search

WORDS, ARRAYS = "words.json", "arrays.safetensors"
RARE_WORD = 8.0  # nats, for choosing among the words that the language model treats as one


def save_statistics(
    folder: Path,
    words: Mapping[str, list[str]],
    texts: Mapping[str, Numbers],
    options: Mapping[LanguagePair, Options],
) -> None:
    arrays = {f"text {language}": text.astype(np.int16) for language, text in texts.items()}
    for (source, target), own in options.items():
        arrays |= {f"{name} {source} {target}": each for name, each in own._asdict().items()}
    write_json(folder / WORDS, words)
    (folder / ARRAYS).write_bytes(save(arrays))


class StatisticalTranslator:
    """Each language's frequent words are numbered. The next number is any rare word."""

    def __init__(self, folder: Path, orthographies: Mapping[str, Orthography]) -> None:
        self._words: dict[str, list[str]] = json.loads((folder / WORDS).read_bytes())
        self._numbers = {k: {w: n for n, w in enumerate(v)} for k, v in self._words.items()}
        self._arrays, self._orthographies = load_file(folder / ARRAYS), orthographies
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
        text = self._arrays[f"text {language}"].astype(np.int64)
        return LanguageModel(text, len(self._words[language]) + 2)

    def _build_search(self, source: str, target: str) -> Search:
        arrays = (self._arrays[f"{name} {source} {target}"] for name in Options._fields)
        return Search(Options._make(arrays), self._model(target))
