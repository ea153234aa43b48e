"""The ways to lay a target over a canvas that has more places than the target has tokens.

An alignment gives each token one place, in order, and leaves the other places blank. It is
CTC's alignment (Graves et al. 2006) without repeats.
"""

from typing import NamedTuple

import torch
from torch import Tensor

NEVER = -1e30  # a finite stand-in for the logarithm of zero, so that differences stay defined


class Alignments(NamedTuple):
    log_total: Tensor  # [batch]: the logarithm of the sum of all alignments' weights
    posterior: Tensor  # [batch, tokens, places]: the probability that a token stands at a place
    median: Tensor  # [batch, tokens]: each token's median place. Together they are an alignment.


@torch.no_grad()
def align(gains: Tensor, lengths: Tensor, present: Tensor) -> Alignments:
    """Run the forward-backward algorithm. An alignment's log weight is the sum of its `gains`.

    `gains` is [batch, tokens, places], `lengths` counts the tokens and `present` marks the places.
    """
    order = torch.arange(gains.shape[1], device=gains.device)
    real = order < lengths[:, None]
    gains = gains.masked_fill(~present[:, None], NEVER)
    reverse = ((lengths[:, None] - 1 - order) % len(order))[..., None].expand_as(gains)
    # The backward pass is the forward pass of the reversed problem, so both run as one batch.
    both = torch.cat([gains, gains.gather(1, reverse).flip(2)]).transpose(0, 1)
    before = both.new_full(both.shape, NEVER)  # the weight of all ways to place the earlier tokens
    before[0] = 0
    for token in range(1, len(order)):
        before[token, :, 1:] = (before[token - 1] + both[token - 1])[:, :-1].logcumsumexp(1)
    earlier, later = before.transpose(0, 1).chunk(2)
    through = earlier + gains + later.flip(2).gather(1, reverse)
    posterior = through.softmax(2) * real[..., None]

    # The blanks before a token never get fewer, and rounding must not make them so.
    blanks = ((posterior.cumsum(2) < 0.5).sum(2) - order).cummax(1).values
    median = blanks.minimum((present.sum(1) - lengths)[:, None]) + order
    return Alignments(through[:, 0].logsumexp(1) * real[:, 0], posterior, median * real)
