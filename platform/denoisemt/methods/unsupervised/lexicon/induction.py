"""Matching two languages' words by self-learning: what is matched so far finds the next matches."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from denoisemt.methods.unsupervised.lexicon.decipherment import decipher
from denoisemt.methods.unsupervised.lexicon.words import Words, spelling_similarity

ROUNDS = 12
FIRST_WORDS = 150  # the rounds begin with this many of the commonest words
CORE_WORDS = 1500  # and end with this many; rarer ones are matched once, against those
NEIGHBOURS = 10
SPELLING_WEIGHT = 0.4
FREQUENCY_WEIGHT = 0.08
DECIPHERED_WEIGHT = 0.4
VECTOR_SIZE = 300

# Matched words as [2, pairs], and a number of words -> both sides' unit vectors, in one space.
Space = Callable[[Tensor, int], tuple[Tensor, Tensor]]

log = logging.getLogger(__name__)


class Alignment(NamedTuple):
    translations: tuple[Tensor, Tensor]  # for each language, [words] of the other's word numbers
    chances: tuple[Tensor, Tensor]  # for each language, [core words, the other's core words]
    vectors: tuple[Tensor, Tensor]  # for each language, [words, size]


class Matcher:
    def __init__(self, first: Words, second: Words, given: Sequence[tuple[str, str]] = ()) -> None:
        """`given` are translations that hold in every round."""
        self.words = first, second
        self.spelling = spelling_similarity(first.spellings, second.spellings)
        self.gap = (first.log_frequencies[:, None] - second.log_frequencies).abs_()
        self.given = self._numbered(given)
        shared = self._numbered([(word, word) for word in first.spellings])
        self.seeds = shared[:, self.gap[shared[0], shared[1]] < 1]

    def by_context(self) -> Alignment:
        """From the text alone: words match if they keep company with words that match."""
        first, second = (words.associations(2 * CORE_WORDS) for words in self.words)

        def space(pairs: Tensor, size: int) -> tuple[Tensor, Tensor]:
            pairs = pairs[:, (pairs < 2 * CORE_WORDS).all(0)]
            return normalize(first[:size, pairs[0]]), normalize(second[:size, pairs[1]])

        if not self.seeds.numel() + self.given.numel():
            log.warning("The two texts share no word: give vectors or a word_list for a lexicon")
        _, scores = self._learn(space, self.seeds, FIRST_WORDS)
        there, back = self._decipher(scores)
        core = slice(len(there)), slice(len(back))

        pairs = torch.cat([_mutual(there * back.T), self.given], dim=1)
        vectors = space(pairs, max(map(len, self.words)))
        scores = self._scores(*vectors)
        translations = []
        for axis, chances in ((1, there), (0, back.T)):
            scores[core] += DECIPHERED_WEIGHT * chances
            translations.append(scores.argmax(axis))
            scores[core] -= DECIPHERED_WEIGHT * chances
        return Alignment((translations[0], translations[1]), (there, back), _principal(*vectors))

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
        learned = (self._learn(space, each, CORE_WORDS)[0] for each in (self.seeds, as_given))
        vectors = space(max(learned, key=fit), max(map(len, self.words)))
        scores = self._scores(*vectors)
        chances = self._decipher(scores[:CORE_WORDS, :CORE_WORDS])
        return Alignment((scores.argmax(1), scores.argmax(0)), chances, _principal(*vectors))

    def _decipher(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The chance of each translation of each core word, in both directions."""
        core = slice(scores.shape[0]), slice(scores.shape[1])
        prior = self.spelling[core] ** 3 * (-self.gap[core]).exp()
        joint = decipher(*self.words, (scores / 0.05).exp(), prior)
        return normalize(joint, p=1), normalize(joint.T, p=1)

    def _learn(self, space: Space, seeds: Tensor, first_size: int) -> tuple[Tensor, Tensor]:
        """The core's matches, and its scores. Rare words come last, as they mislead the most."""
        pairs = torch.cat([seeds, self.given], dim=1)
        for number in range(ROUNDS):
            size = round(first_size * (CORE_WORDS / first_size) ** (number / (ROUNDS - 1)))
            scores = self._scores(*space(pairs, size))
            unjudged = seeds[:, (seeds >= size).any(0)]
            pairs = torch.cat([_mutual(scores), unjudged, self.given], dim=1)
        return pairs, scores

    def _scores(self, first: Tensor, second: Tensor) -> Tensor:
        part = slice(len(first)), slice(len(second))
        scores = _csls(first @ second.T).add_(self.spelling[part], alpha=SPELLING_WEIGHT)
        return scores.sub_(self.gap[part], alpha=FREQUENCY_WEIGHT)

    def _numbered(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        first, second = (words.numbers for words in self.words)
        known = [(first[a], second[b]) for a, b in pairs if a in first and b in second]
        return torch.tensor(known, dtype=torch.long).view(-1, 2).T


def _csls(cosines: Tensor) -> Tensor:
    """Half of CSLS (Conneau et al. 2018): it marks down words that are near to everything."""
    rows = cosines.topk(min(NEIGHBOURS, cosines.shape[1]), 1).values.mean(1, keepdim=True)
    columns = cosines.topk(min(NEIGHBOURS, cosines.shape[0]), 0).values.mean(0)
    return cosines.sub_(rows / 2).sub_(columns / 2)


def _mutual(scores: Tensor) -> Tensor:
    """[2, pairs]: the surest four fifths of the words that are each other's best."""
    best, columns = scores.max(1)
    rows = (scores.argmax(0)[columns] == torch.arange(len(scores))).nonzero()[:, 0]
    rows = rows[best[rows].argsort(descending=True, stable=True)[: len(rows) - len(rows) // 5]]
    return torch.stack([rows, columns[rows]])


def _principal(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Both sides on their joint principal components, half whitened, the strongest first."""
    both = torch.cat([first, second])
    known = both.any(1, keepdim=True)
    both = (both - both[known[:, 0]].mean(0).nan_to_num()) * known
    variances, axes = torch.linalg.eigh(both.T @ both)
    projected = both @ (axes * variances.clamp(min=1e-3) ** -0.25).flip(1)[:, :VECTOR_SIZE]
    projected = normalize(projected)
    return projected[: len(first)], projected[len(first) :]
