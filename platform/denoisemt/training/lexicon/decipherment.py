"""Sharpening a lexicon by EM: which table best turns one language's word pairs into the other's?

A pair of neighbours (f, f') is explained as Σ P(e, e') t(f | e) t(f' | e'). Unlike a similarity,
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
UNSEEN = 0.1  # the share of P that goes to independent words
STRIDE = 1.5  # EM's steps are short, so each is raised to this power


def decipher(first: Words, second: Words, start: Tensor, prior: Tensor) -> Tensor:
    """[first, second]: how often each two of the commonest words translate each other.

    `start` is any positive likeness of that shape, and `prior` is added to the counts.
    """
    first, second = first.commonest(start.shape[0]), second.commonest(start.shape[1])
    counts = first.counts, second.counts
    joint = start
    for _ in range(5):
        joint = joint * (counts[0] / joint.sum(1))[:, None]
        joint = joint * (counts[1] / joint.sum(0))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
        views = [
            [torch.add(*words.meetings(each, words)).to_sparse_csr() for each, _ in VIEWS]
            for words in (first, second)
        ]
        for _ in range(ROUNDS):
            there = _expect(joint, views[0], views[1]) * counts[1]
            back = _expect(joint.T.contiguous(), views[1], views[0]) * counts[0]
            # Only what both directions agree on survives.
            joint = (there * back.T).sqrt() + prior + 1e-5
    return joint


def _expect(joint: Tensor, hidden: Sequence[Tensor], seen: Sequence[Tensor]) -> Tensor:
    """[e, f]: the chance that e lies behind f."""
    table = joint / joint.sum(1, keepdim=True)
    support = torch.full_like(table, 1e-9)
    for (_, weight), source, target in zip(VIEWS, hidden, seen, strict=True):
        total = source.values().sum().clamp(min=1)
        alone = source @ torch.ones(len(table)) / total
        partners = (source @ table) * ((1 - UNSEEN) / total) + UNSEEN * alone.outer(alone @ table)
        partners = partners.T.contiguous()
        # The model's chance is needed only for the pairs that were seen.
        chances = torch.sparse.sampled_addmm(target, table.T.contiguous(), partners.T, beta=0)
        surprise = target.clone()
        surprise.values().div_(chances.values().clamp(min=1e-20))
        support += weight * (surprise @ partners).T
    posterior = table * (support / support.mean(0)) ** STRIDE
    return posterior / posterior.sum(0)
