"""Turning a line into the lexicon's words, and words back into a line."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from tokenizers import Regex, pre_tokenizers

from denoisemt.data.normalisation import normalise

_WORDS = pre_tokenizers.Split(Regex(r"[\p{L}\p{M}]+['’]?|\p{N}+|\S"), "isolated")


@lru_cache(maxsize=1 << 18)
def _parts(chunk: str) -> tuple[str, ...]:
    return tuple(word for word, _ in _WORDS.pre_tokenize_str(chunk))


@dataclass(frozen=True)
class Orthography:
    """The lexicon's words are in lower case. This knows how a language usually writes them.

    Without `lossless`, words are normalised as by the WordPiece tokenizer, and joined by spaces.
    """

    lossless: bool = False
    forms: dict[str, str] = field(default_factory=dict)  # of words that usually have capitals
    closing: list[str] = field(default_factory=list)  # words with no space before them, as `,`
    opening: list[str] = field(default_factory=list)  # words with no space after them, as `l'`
    capitalises: bool = False  # a line's first letter

    @classmethod
    def of(cls, lines: Sequence[str]) -> "Orthography":
        """Learn from text that keeps its case and spacing."""
        chunks = Counter(chunk for line in lines for chunk in line.split()[1:])
        forms: dict[str, Counter[str]] = defaultdict(Counter)
        # Each word's votes for having no space before it, and none after it.
        before: Counter[str] = Counter()
        after: Counter[str] = Counter()
        for chunk, count in chunks.items():
            parts = _parts(chunk)
            for index, form in enumerate(parts):
                forms[form.lower()][form] += count
                before[form.lower()] += count if index else -count
                after[form.lower()] += count if index < len(parts) - 1 else -count
        usual = {word: each.most_common(1)[0][0] for word, each in forms.items()}
        # Where two words touch, the one with a mark is the cause.
        marks = [word for word in forms if re.search(r"[^\w]", word)]
        return cls(
            True,
            {word: form for word, form in usual.items() if form != word},
            sorted(word for word in marks if before[word] > 0 and not word[0].isalpha()),
            sorted(word for word in marks if after[word] > 0),
            2 * sum(line[:1].isupper() for line in lines) > len(lines),
        )

    def split(self, line: str) -> list[str]:
        """Return the line's words as it writes them. `str.lower` gives the lexicon's."""
        if not self.lossless:
            return normalise(line).split(" ")
        return [word for chunk in line.split() for word in _parts(chunk)]

    def join(self, words: Iterable[str]) -> str:
        parts, touching = [], True
        for word in words:
            parts.append(" " * (not touching and word not in self.closing))
            parts.append(self.forms.get(word, word))
            touching = word in self.opening
        line = "".join(parts)
        return line[:1].upper() + line[1:] if self.capitalises else line
