"""A language's commonest words, and the company that they keep."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

WINDOW = 12


@dataclass(frozen=True)
class Words:
    spellings: list[str]  # commonest first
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
    def log_frequencies(self) -> Tensor:
        return (self.counts / len(self.text)).log()

    def meetings(self, weights: Mapping[int, float], contexts: int) -> Tensor:
        """[words, commonest words]: how often two share a sentence, weighted by their distance."""
        counts = torch.zeros(len(self), min(contexts, len(self)))
        for distance, weight in weights.items():
            ends = self.text[:-distance], self.text[distance:]
            together = self.sentence[:-distance] == self.sentence[distance:]
            for word, context in (ends, ends[::-1]):
                met = together & (word >= 0) & (context >= 0) & (context < contexts)
                counts.index_put_((word[met], context[met]), torch.tensor(weight), accumulate=True)
        return counts

    def associations(self, contexts: int) -> Tensor:
        """PPMI of `meetings`, times log(1 + count) to quieten those that may be chance."""
        counts = self.meetings({each: each**-0.5 for each in range(1, WINDOW + 1)}, contexts)
        smoothed = counts.sum(0) ** 0.75
        expected = counts.sum(1, keepdim=True) * smoothed / smoothed.sum().clamp(min=1e-9)
        return (counts / expected.clamp(min=1e-9)).clamp(min=1).log() * counts.log1p()


def spelling_similarity(first: Sequence[str], second: Sequence[str]) -> Tensor:
    """[first, second]: Dice's coefficient of the words' character trigrams."""

    def trigrams(word: str) -> set[str]:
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
