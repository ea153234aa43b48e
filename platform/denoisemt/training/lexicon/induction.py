"""Matching two languages' words by self-learning: each round's matches seed the next round."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from denoisemt.training.lexicon.decipherment import decipher
from denoisemt.training.lexicon.spelling import Spelling
from denoisemt.training.lexicon.words import Words

ROUNDS = 12
FEW_SEEDS = 30
FIRST_STEMS = 150  # the rounds begin with this many of the most frequent stems
CORE_STEMS = 1000  # and end with this many; rarer ones are matched once, against those
JUDGED_STEMS = 300
CORE_WORDS = 1500
CONTEXTS = 2000
VIEW_WEIGHTS = torch.tensor([1, 0.5, 0.5])  # of `Words.associations`
STEM_WEIGHT = 0.6  # the stem's fraction of a word's score and vector
NEIGHBOURS = 10
SPELLING_WEIGHT = 0.4
FREQUENCY_WEIGHT = 0.04
DECIPHERED_WEIGHT = 0.4
VECTOR_SIZE = 300

# Given [2, pairs] of matched words and a size, return that many words' unit vectors, in one space.
Space = Callable[[Tensor, int], tuple[Tensor, Tensor]]


class Alignment(NamedTuple):
    translations: tuple[Tensor, Tensor]  # for each language, [words] of the other's word numbers
    probabilities: tuple[Tensor, Tensor]  # for each language, [core words, the other's core words]
    vectors: tuple[Tensor, Tensor]  # for each language, [words, size]
    scores: Tensor  # [words, the second language's words]: their similarity
    agreement: float = 1.0  # the fraction of stems that two halves of the contexts match alike


class Matcher:
    def __init__(self, first: Words, second: Words, given: Sequence[tuple[str, str]] = ()) -> None:
        """Prepare to match the words. The `given` translations are kept in every round."""
        self.words = first, second
        self.spelling = Spelling(second.keys).similarity(first.keys)
        self.gap = (first.log_frequencies[:, None] - second.log_frequencies).abs_()
        # Spelling counts for most where a word is too rare to be matched by its contexts.
        rarity = torch.minimum(first.counts[:, None], second.counts).div_(20).clamp_(min=1) ** -0.3
        self.bias = SPELLING_WEIGHT * self.spelling**2 * rarity - FREQUENCY_WEIGHT * self.gap
        self.given = self._numbered(given)
        # Short words differ in meaning too often, unless they are written exactly alike.
        alike = dict(zip(second.keys[::-1], second.spellings[::-1], strict=True))
        shared = self._numbered(
            [
                (word, word if key.isalpha() and len(key) < 4 else alike.get(key, word))
                for word, key in zip(first.spellings, first.keys, strict=True)
            ]
        )
        self.seeds = shared[:, self.gap[shared[0], shared[1]] < 1]

    def by_context(self) -> Alignment:
        """Align from the text alone: words match if they occur next to words that match.

        Stems are matched first: they are fewer, and so each is seen more often.
        """
        (first, of_first), (second, of_second) = (words.stemmed() for words in self.words)
        stems = Matcher(first, second)
        stems.given = torch.stack([of_first[self.given[0]], of_second[self.given[1]]])
        contexts = first.most_frequent(CONTEXTS), second.most_frequent(CONTEXTS)
        stem_space = _context_space(stems.words, contexts)
        pairs = stems._learn(stem_space, stems._enough_seeds(stem_space), FIRST_STEMS, CORE_STEMS)

        halves = (stem_space(pairs[:, start::2], JUDGED_STEMS) for start in (0, 1))
        matches = torch.stack([_csls(left @ right.T).argmax(1) for left, right in halves])
        agreement = float((matches[0] == matches[1]).float().mean())

        size = max(map(len, self.words))
        general, own = stem_space(pairs, size), _context_space(self.words, contexts)(pairs, size)
        scores = self._scores(*own)
        scores.lerp_(stems._scores(*general)[of_first][:, of_second], STEM_WEIGHT)
        forward, backward = self._decipher(scores[:CORE_WORDS, :CORE_WORDS])
        core = slice(len(forward)), slice(len(backward))
        translations = []
        for axis, probabilities in ((1, forward), (0, backward.T)):
            scores[core] += DECIPHERED_WEIGHT * probabilities
            translations.append(scores.argmax(axis))
            scores[core] -= DECIPHERED_WEIGHT * probabilities
        vectors = _principal(
            own[0].lerp(general[0][of_first], STEM_WEIGHT),
            own[1].lerp(general[1][of_second], STEM_WEIGHT),
        )
        best = translations[0], translations[1]
        return Alignment(best, (forward, backward), vectors, scores, agreement)

    def by_vectors(self, first: Tensor, second: Tensor) -> Alignment:
        """Rotate the first language's vectors onto the second's. A zero vector is a missing one."""
        first, second = normalize(first), normalize(second)

        def space(pairs: Tensor, size: int) -> tuple[Tensor, Tensor]:
            left, _, right = torch.linalg.svd(first[pairs[0]].T @ second[pairs[1]])
            return first[:size] @ (left @ right), second[:size]

        def fit(pairs: Tensor) -> float:
            rotated, fixed = space(pairs, CORE_WORDS)
            return float((rotated @ fixed.T).amax(1).mean())

        # Vectors that are aligned already need no shared word.
        as_given = _mutual(_csls(first[:CORE_WORDS] @ second[:CORE_WORDS].T))
        starts = self.seeds, as_given
        learned = (self._learn(space, each, CORE_WORDS, CORE_WORDS) for each in starts)
        vectors = space(max(learned, key=fit), max(map(len, self.words)))
        scores = self._scores(*vectors)
        deciphered = self._decipher(scores[:CORE_WORDS, :CORE_WORDS])
        translations = scores.argmax(1), scores.argmax(0)
        return Alignment(translations, deciphered, _principal(*vectors), scores)

    def _decipher(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Return the probability of each translation of each core word, in both directions."""
        core = slice(scores.shape[0]), slice(scores.shape[1])
        prior = self.spelling[core] ** 3 * (-self.gap[core]).exp()
        joint = decipher(*self.words, (scores / 0.05).exp(), prior)
        return normalize(joint, p=1), normalize(joint.T, p=1)

    def _enough_seeds(self, space: Space) -> Tensor:
        """Return the seeds. If they are few, find more by relying on spelling and frequency."""
        if self.seeds.shape[1] >= FEW_SEEDS:
            return self.seeds
        by_spelling = copy(self)
        by_spelling.bias = SPELLING_WEIGHT * self.spelling - 2 * FREQUENCY_WEIGHT * self.gap
        return by_spelling._learn(space, self.seeds, FIRST_STEMS, FIRST_STEMS)

    def _learn(self, space: Space, seeds: Tensor, first_size: int, last_size: int) -> Tensor:
        """Return [2, pairs] of matches. Rarer words join in later rounds, as they are noisier."""
        pairs = torch.cat([seeds, self.given], dim=1)
        for number in range(ROUNDS):
            size = round(first_size * (last_size / first_size) ** (number / (ROUNDS - 1)))
            scores = self._scores(*space(pairs, size))
            rare_seeds = seeds[:, (seeds >= size).any(0)]
            pairs = torch.cat([_mutual(scores), rare_seeds, self.given], dim=1)
        return pairs

    def _scores(self, first: Tensor, second: Tensor) -> Tensor:
        return _csls(first @ second.T).add_(self.bias[: len(first), : len(second)])

    def _numbered(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        first, second = (words.numbers for words in self.words)
        known = [(first[a], second[b]) for a, b in pairs if a in first and b in second]
        return torch.tensor(known, dtype=torch.long).view(-1, 2).T


def _context_space(words: Sequence[Words], contexts: Sequence[Words]) -> Space:
    """Represent each word by its PPMI with the contexts that are matched so far."""
    tables = [own.associations(each) for own, each in zip(words, contexts, strict=True)]

    def space(pairs: Tensor, size: int) -> tuple[Tensor, Tensor]:
        pairs = pairs[:, (pairs < CONTEXTS).all(0)]
        first, second = (
            normalize(table[:, :size, matched], dim=2) * VIEW_WEIGHTS[:, None, None]
            for table, matched in zip(tables, pairs, strict=True)
        )
        return normalize(torch.cat([*first], dim=1)), normalize(torch.cat([*second], dim=1))

    return space


def _csls(cosines: Tensor) -> Tensor:
    """Return half of CSLS (Conneau et al. 2018), which penalises words near to all others."""
    rows = cosines.topk(min(NEIGHBOURS, cosines.shape[1]), 1).values.mean(1, keepdim=True)
    columns = cosines.topk(min(NEIGHBOURS, cosines.shape[0]), 0).values.mean(0)
    return cosines.sub_(rows / 2).sub_(columns / 2)


def _mutual(scores: Tensor) -> Tensor:
    """Return [2, pairs]: the best-scoring four fifths of the mutual nearest neighbours."""
    best, columns = scores.max(1)
    rows = (scores.argmax(0)[columns] == torch.arange(len(scores))).nonzero()[:, 0]
    rows = rows[best[rows].argsort(descending=True, stable=True)[: len(rows) - len(rows) // 5]]
    return torch.stack([rows, columns[rows]])


def _principal(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Project both sides on their joint principal components, half whitened, strongest first."""
    both = torch.cat([first, second])
    known = both.any(1, keepdim=True)
    both = (both - both[known[:, 0]].mean(0).nan_to_num()) * known
    variances, axes = torch.linalg.eigh(both.T @ both)
    projected = both @ (axes * variances.clamp(min=1e-3) ** -0.25).flip(1)[:, :VECTOR_SIZE]
    projected = normalize(projected)
    return projected[: len(first)], projected[len(first) :]
