"""Translating the words that are too rare to take part in the induction."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import normalize

from denoisemt.training.lexicon.spelling import Spelling
from denoisemt.training.lexicon.words import Words, ppmi

CONTEXTS = 2000
WINDOW = {1: 1.0, 2: 1.0, 3: 0.7, 4: 0.5, 5: 0.5}
STEM_WEIGHT = 0.6  # the stem's fraction of a word's vector
SPELLING_WEIGHT, FREQUENCY_WEIGHT = 0.6, 0.04
LEAST_SCORE = 0.0  # A word with no better match is left as it is, as it may be a name.
TEMPERATURE = 0.05
CHOICES, NEIGHBOURS, BLOCK = 5, 10, 500


def context_vectors(words: Words, frequent: Tensor) -> Tensor:
    """Place each word among its neighbours, given the `frequent` words' aligned vectors."""
    contexts, (stems, stem_of) = words.most_frequent(min(CONTEXTS, len(frequent))), words.stemmed()
    counts = torch.add(*words.cooccurrences(WINDOW, contexts))
    pooled = counts.new_zeros(len(stems), len(contexts)).index_add_(0, stem_of, counts)
    own, general = (normalize(ppmi(each) @ frequent[: len(contexts)]) for each in (counts, pooled))
    vectors = own.lerp(general[stem_of], STEM_WEIGHT)
    return normalize(vectors - vectors.mean(0))


def rare_choices(
    source: Words, target: Words, vectors: tuple[Tensor, Tensor], start: int
) -> Iterator[tuple[str, dict[str, float]]]:
    """Yield the source's words from the rank `start` on, with their likeliest translations."""
    spelling, frequencies = Spelling(target.keys), target.log_frequencies
    # A word that is near to all others is a poor translation of any (Conneau et al. 2018).
    sample = vectors[0][:: 1 + len(source) // 4000]
    closest = [
        (each @ sample.T).topk(min(NEIGHBOURS, len(sample))) for each in vectors[1].split(BLOCK)
    ]
    hubness = torch.cat([each.values.mean(1) for each in closest])
    hubness += torch.tensor([not word[0].isalpha() for word in target.spellings]) * 9
    for first in range(start, len(source), BLOCK):
        rows = slice(first, first + BLOCK)
        scores = spelling.similarity(source.keys[rows]).square_().mul_(SPELLING_WEIGHT)
        scores.sub_(
            (source.log_frequencies[rows, None] - frequencies).abs_(), alpha=FREQUENCY_WEIGHT
        )
        best = (
            scores.addmm_(vectors[0][rows], vectors[1].T)
            .sub_(hubness)
            .topk(min(CHOICES, len(target)))
        )
        weights = (best.values / TEMPERATURE).softmax(1).tolist()
        found = zip(best.values[:, 0].tolist(), best.indices.tolist(), weights, strict=True)
        for word, (score, columns, own) in zip(source.spellings[rows], found, strict=True):
            if word[0].isalpha() and score > LEAST_SCORE:
                yield (
                    word,
                    {target.spellings[n]: round(p, 4) for n, p in zip(columns, own, strict=True)},
                )
