"""Refining a lexicon by EM, to find the table that best maps word pairs between the languages.

A pair of neighbours (f, f') is modelled as Σ P(e, e') t(f | e) t(f' | e'). Unlike a similarity,
this makes words compete, and lets `the` be both `le` and `la`.
"""

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor

from denoisemt.training.lexicon.words import Words

ROUNDS = 6
# Each view counts pairs at these distances, in either order, and has this weight.
VIEWS = (({1: 1.0}, 1.0), (dict.fromkeys(range(2, 7), 1.0), 0.3))
SMOOTHING = 0.1  # the fraction of P(e, e') that is P(e) P(e')
STEP_POWER = 1.5  # EM converges slowly, so each update is raised to this power


def decipher(first: Words, second: Words, start: Tensor, prior: Tensor) -> Tensor:
    """Return [first, second]: the expected counts of frequent words translating each other.

    `start` is any positive similarity of that shape, and `prior` is added to the counts.
    """
    first, second = first.most_frequent(start.shape[0]), second.most_frequent(start.shape[1])
    counts = first.counts, second.counts
    joint = start
    for _ in range(5):
        joint = joint * (counts[0] / joint.sum(1))[:, None]
        joint = joint * (counts[1] / joint.sum(0))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
        views = [
            [torch.add(*words.cooccurrences(each, words)).to_sparse_csr() for each, _ in VIEWS]
            for words in (first, second)
        ]
        for _ in range(ROUNDS):
            forward = _expect(joint, views[0], views[1]) * counts[1]
            backward = _expect(joint.T.contiguous(), views[1], views[0]) * counts[0]
            # The geometric mean keeps only what both directions agree on.
            joint = (forward * backward.T).sqrt() + prior + 1e-5
    return joint


def _expect(joint: Tensor, hidden: Sequence[Tensor], seen: Sequence[Tensor]) -> Tensor:
    """Return [e, f]: the posterior probability that the seen word f translates e."""
    table = joint / joint.sum(1, keepdim=True)
    support = torch.full_like(table, 1e-9)
    for (_, weight), source, target in zip(VIEWS, hidden, seen, strict=True):
        total = source.values().sum().clamp(min=1)
        unigram = source @ torch.ones(len(table)) / total
        partners = (source @ table) * ((1 - SMOOTHING) / total)
        partners = (partners + SMOOTHING * unigram.outer(unigram @ table)).T.contiguous()
        # The model's probability is needed only for the pairs that were seen.
        modelled = torch.sparse.sampled_addmm(target, table.T.contiguous(), partners.T, beta=0)
        ratio = target.clone()
        ratio.values().div_(modelled.values().clamp(min=1e-20))
        support += weight * (ratio @ partners).T
    posterior = table * (support / support.mean(0)) ** STEP_POWER
    return posterior / posterior.sum(0)
