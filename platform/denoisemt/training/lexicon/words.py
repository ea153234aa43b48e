"""A language's most frequent words, and their co-occurrence statistics."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

from denoisemt.data.normalisation import normalise
from denoisemt.training.lexicon.stems import roots

WINDOW = 12
SMOOTHING = 1.5


@dataclass(frozen=True)
class Words:
    spellings: list[str]  # most frequent first
    counts: Tensor  # [words]
    text: Tensor  # every sentence as word numbers, -1 for a rarer word
    sentence: Tensor  # the sentence that each entry of `text` is in

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]], most: int) -> "Words":
        counts = Counter(chain.from_iterable(sentences))
        spellings = sorted(counts, key=lambda word: (-counts[word], word))[:most]
        numbers = {word: number for number, word in enumerate(spellings)}
        return cls(
            spellings,
            torch.tensor([counts[word] for word in spellings], dtype=torch.float32),
            torch.tensor([numbers.get(word, -1) for word in chain.from_iterable(sentences)]),
            torch.repeat_interleave(torch.tensor([len(each) for each in sentences])),
        )

    def __len__(self) -> int:
        return len(self.spellings)

    @property
    def numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.spellings)}

    @property
    def normalised(self) -> dict[str, int]:
        """The number of the most frequent word with each normalised form."""
        return {normalise(word): n for n, word in reversed([*enumerate(self.spellings)])}

    def sentences(self) -> list[list[int]]:
        """Return the text by sentence, with `len(self)` for a rarer word."""
        text = self.text.masked_fill(self.text < 0, len(self))
        return [each.tolist() for each in text.split(self.sentence.bincount().tolist())]

    @property
    def log_frequencies(self) -> Tensor:
        return (self.counts / len(self.text)).log()

    def stemmed(self) -> tuple["Words", Tensor]:
        """Return the text with each word replaced by its stem, and [words] of stem numbers."""
        root = torch.tensor(roots(self.spellings))
        counts = torch.zeros(len(self)).index_add(0, root, self.counts)
        order = counts.argsort(descending=True, stable=True)
        stem, kept = order.argsort()[root], order[: int(counts.count_nonzero())]
        spellings = [self.spellings[number] for number in kept.tolist()]
        text = torch.where(self.text >= 0, stem[self.text], -1)
        return Words(spellings, counts[kept], text, self.sentence), stem

    def cooccurrences(
        self, weights: Mapping[int, float], contexts: "Words"
    ) -> tuple[Tensor, Tensor]:
        """Count how often a context follows a word, and precedes it, weighted by distance.

        Both counts are [words, contexts]. `contexts` is the same text, as words or as stems.
        """
        after, before = torch.zeros(2, len(self), len(contexts))
        for distance, weight in weights.items():
            left, right = slice(-distance), slice(distance, None)
            together = self.sentence[left] == self.sentence[right]
            for counts, here, there in ((after, left, right), (before, right, left)):
                word, context = self.text[here], contexts.text[there]
                valid = together & (word >= 0) & (context >= 0)
                counts.index_put_(
                    (word[valid], context[valid]), torch.tensor(weight), accumulate=True
                )
        return after, before

    def most_frequent(self, most: int) -> "Words":
        text = self.text.masked_fill(self.text >= most, -1)
        return Words(self.spellings[:most], self.counts[:most], text, self.sentence)

    def associations(self, contexts: "Words") -> Tensor:
        """Return [3, words, contexts] of PPMI: for contexts on either side, after, and before.

        Adjacent words count only in the first, because their order differs most between languages.
        """
        near = self.cooccurrences({1: 1.0}, contexts)
        far = self.cooccurrences({each: each**-0.5 for each in range(2, WINDOW + 1)}, contexts)
        return torch.stack([_ppmi(each) for each in (sum(near + far[1:], far[0]), *far)])


def _ppmi(counts: Tensor) -> Tensor:
    """Return positive pointwise mutual information, smoothed, with strong contexts scaled down."""
    expected = counts.sum(1).outer(counts.sum(0)) / counts.sum().clamp(min=1)
    ppmi = ((counts + SMOOTHING) / (expected + SMOOTHING)).log_().clamp_(min=0)
    return ppmi.div(ppmi.norm(dim=0).clamp(min=1e-6).sqrt())


def spelling_similarity(first: Sequence[str], second: Sequence[str]) -> Tensor:
    """Return [first, second]: Dice's coefficient of the words' character trigrams."""

    def trigrams(word: str) -> set[str]:
        word = normalise(word) or word  # Accents would hide many cognates.
        return {f" {word} "[start : start + 3] for start in range(len(word))}

    sides = [[trigrams(word) for word in words] for words in (first, second)]
    holders: dict[str, list[int]] = {}
    for column, each in enumerate(sides[1]):
        for trigram in each:
            holders.setdefault(trigram, []).append(column)
    columns = {trigram: torch.tensor(each) for trigram, each in holders.items()}
    shared = torch.zeros(len(first), len(second))
    for row, each in zip(shared, sides[0], strict=True):
        for trigram in each & columns.keys():
            row[columns[trigram]] += 2
    sizes = [torch.tensor([len(each) for each in side]) for side in sides]
    return shared / (sizes[0][:, None] + sizes[1])
