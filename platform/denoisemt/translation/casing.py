"""Giving text in capitals the case that it would have had in a language's training text."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from denoisemt.data.languages import subtags
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.translation.spans import END_UPPER, UPPER
from denoisemt.translation.words import word_ranges

# Counts include the first words of sentences, so they overrate a capital elsewhere. Both are nats.
CAPITAL_COST = 1.0
AMBIGUOUS = 4.0  # If a word's second spelling costs less than this more, the model tries both.
MOST_READINGS = 4
CASED_SHARE = 0.001  # A text with fewer capitals among its letters is in lower case.
# These languages pair i with İ, and ı with I. So does any other with this share of ı.
TURKIC, DOTLESS_SHARE = ("tr", "tur", "turkish", "az", "aze", "azj", "azerbaijani"), 0.005


class Recased(NamedTuple):
    readings: list[str]  # of one sentence, the likeliest first
    restore: Callable[[str], str] = str  # for the text of its translation


class Casing:
    def __init__(
        self, vocabulary: Vocabulary, counts: Sequence[int], characters: Counter[str], language: str
    ) -> None:
        """`counts` has each token's frequency in the language, and `characters` each one's."""
        capitals = sum(count for each, count in characters.items() if each.isupper())
        small = sum(count for each, count in characters.items() if each.islower())
        self._vocabulary, self._cased = vocabulary, capitals > CASED_SHARE * (capitals + small)
        self._turkic = subtags(language)[0] in TURKIC or characters["ı"] > DOTLESS_SHARE * small
        total = sum(counts) + 1
        self._costs = [-math.log((each or 0.01) / total) for each in counts]
        self._spellings = lru_cache(2**16)(self._rank_spellings)

    def upper(self, text: str) -> str:
        return (text.replace("i", "İ") if self._turkic else text).upper()

    def lower(self, text: str) -> str:
        return (text.replace("I", "ı") if self._turkic else text).replace("İ", "i").lower()

    def _capitalised(self, word: str) -> str:
        return self.upper(word[0]) + word[1:]

    def recase(self, sentence: str, upper: Callable[[str], str] = str.upper) -> Recased:
        """`upper` puts the translation in capitals, by the rules of its own language."""
        if sentence == sentence.lower():
            return Recased([sentence])
        shouted = _is_in_capitals(sentence.replace("ß", ""))
        if not self._vocabulary.lossless:  # Its tokenizer lowers the case by itself.
            return Recased([sentence], upper if shouted else str)
        if not self._cased:
            return Recased([self.lower(sentence)], upper if shouted else str)
        if shouted:
            return Recased(self._readings(sentence), upper)
        words = sentence.split()
        initials = [word[0].isupper() for word in words if word[0].isalpha()]
        if len(initials) > 3 and all(initials):  # as in a headline
            return Recased([*self._readings(sentence), sentence])
        if any(map(str.isupper, words)):
            sentence = re.sub(r"\b[^\W\d_]{4,}\b", self._emphasised, sentence)
        return Recased([sentence])

    def _emphasised(self, found: re.Match[str]) -> str:
        """Recase a common word in capitals. An acronym is short, or rare in any other spelling."""
        word = found[0]
        if not word.isupper() or len(self._encode(word)) < 3:
            return word
        usual = self._spellings("", word)[0][1]
        if len(self._encode(usual)) > 1:
            return word
        return UPPER + (usual if found.start() else self._capitalised(usual)) + END_UPPER

    def _readings(self, sentence: str) -> list[str]:
        """Return the likeliest spelling, then those that differ from it in one doubtful word."""
        parts, doubts, done, first = [], [], 0, True
        for start, end in word_ranges(sentence):
            parts.append(sentence[done:start])
            word, done = sentence[start:end], end
            if word != word.lower():
                glued = parts[-2][-1:] if len(parts) > 1 and not parts[-1] else ""
                ranked = self._spellings(glued, word)
                if first:
                    ranked = [(cost, self._capitalised(each)) for cost, each in ranked[:1]]
                (cost, word), *others = ranked
                doubts += [(more - cost, len(parts), other) for more, other in others[:1]]
                first = False
            parts.append(word)
        doubts = sorted(each for each in doubts if each[0] < AMBIGUOUS)[: MOST_READINGS - 1]
        variants = ([*parts[:index], other, *parts[index + 1 :]] for _, index, other in doubts)
        return ["".join(each) for each in (parts, *variants)]

    def _rank_spellings(self, glued: str, word: str) -> list[tuple[float, str]]:
        """Rank a word's spellings by their tokens' counts. `glued` stands before it, unspaced."""
        lower = self.lower(word)
        # Capitals hide the difference between ss and ß. Turkish is often typed with I for İ.
        stems = {lower, lower.replace("ss", "ß"), word.replace("İ", "i").lower()}
        forms = {self.upper(word), *stems, *map(self._capitalised, stems)}
        costs = (sum(self._costs[token] for token in self._encode(glued + each)) for each in forms)
        return sorted(
            (cost + CAPITAL_COST * each[0].isupper(), each)
            for cost, each in zip(costs, forms, strict=True)
        )

    def _encode(self, text: str) -> list[int]:
        tokens: list[int] = self._vocabulary.tokenizer.encode(text).ids
        return tokens


def _is_in_capitals(text: str) -> bool:
    """An acronym in Chinese text does not count, and neither does a single letter."""
    letters = [*filter(str.isalpha, text)] if text.isupper() else []
    return len(letters) > 1 and all(map(str.isupper, letters))
