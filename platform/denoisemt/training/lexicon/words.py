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
    keys: list[str]  # the spellings in a form that compares between languages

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
            spellings,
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
        spellings, keys = ([each[n] for n in kept.tolist()] for each in (self.spellings, self.keys))
        text = torch.where(self.text >= 0, stem[self.text], -1)
        return Words(spellings, counts[kept], text, self.sentence, keys), stem

    def cooccurrences(
        self, weights: Mapping[int, float], contexts: "Words"
    ) -> tuple[Tensor, Tensor]:
        """Count how often a context follows a word, and precedes it, weighted by distance.

        Both counts are [words, contexts]. `contexts` is the same text, as words or as stems.
        """
        # The first row and column collect the rarer words, which is faster than leaving them out.
        width = len(contexts) + 1
        after, before = torch.zeros(2, (len(self) + 1) * width)
        rows, columns = (self.text + 1) * width, contexts.text + 1
        for distance, weight in weights.items():
            left, right = slice(-distance), slice(distance, None)
            weighted = (self.sentence[left] == self.sentence[right]) * weight
            after.index_add_(0, rows[left] + columns[right], weighted)
            before.index_add_(0, rows[right] + columns[left], weighted)
        return after.view(-1, width)[1:, 1:], before.view(-1, width)[1:, 1:]

    def most_frequent(self, most: int) -> "Words":
        text = self.text.masked_fill(self.text >= most, -1)
        return Words(
            self.spellings[:most], self.counts[:most], text, self.sentence, self.keys[:most]
        )

    def associations(self, contexts: "Words") -> Tensor:
        """Return [3, words, contexts] of PPMI: for contexts on either side, after, and before.

        Adjacent words count only in the first, because their order differs most between languages.
        """
        near = self.cooccurrences({1: 1.0}, contexts)
        far = self.cooccurrences({each: each**-0.5 for each in range(2, WINDOW + 1)}, contexts)
        return torch.stack([ppmi(each) for each in (sum(near + far[1:], far[0]), *far)])


def ppmi(counts: Tensor) -> Tensor:
    """Return positive pointwise mutual information, smoothed, with strong contexts scaled down."""
    expected = counts.sum(1).outer(counts.sum(0)) / counts.sum().clamp(min=1)
    values = ((counts + SMOOTHING) / (expected + SMOOTHING)).log_().clamp_(min=0)
    return values.div_(values.norm(dim=0).clamp(min=1e-6).sqrt())
