"""The forward process: cut a sentence into spans, and delete each from its end, a token a step.

The reverse process adds one token to every span in each step. A token's `step` is the one that
writes it, so one pass with a mask over steps gives the loss at every noise level.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.randomness import Draws
from denoisemt.data.vocabulary import PAD

# In training, the source tokens for each span follow a log-logistic distribution.
MEDIAN_SIZE, SIZE_SPREAD, LEAST_SIZE = 6.0, 0.4, 1.5
WHOLE = 0.08  # the probability that a sentence is one span, however long it is
DISTANCE_COST = 3.3  # for starting a whole span's length away from an even cut


def span_counts(source_lengths: Tensor, size: Tensor | float) -> Tensor:
    """Return the number of spans that have about `size` source tokens each."""
    sizes = torch.as_tensor(size, dtype=torch.float64).clamp(min=LEAST_SIZE)
    return (source_lengths / sizes + 0.5).long().clamp(min=1)


def draw_span_counts(source_lengths: Tensor, draws: Draws) -> Tensor:
    uniform, whole = draws.fork("spans").uniform(2).unbind(1)
    counts = span_counts(source_lengths, MEDIAN_SIZE * (uniform / (1 - uniform)) ** SIZE_SPREAD)
    return counts.masked_fill(whole < WHOLE, 1)


def cut(target: Tensor, counts: Tensor, merit: Tensor) -> Tensor:
    """Return [batch, most spans + 1]: where each span starts, and after that the sentence's length.

    A span starts near an even cut, at the token whose [batch, length] `merit` is highest.
    """
    present, spans = target != PAD, torch.arange(int(counts.max()) + 1, device=target.device)
    lengths = present.sum(1, keepdim=True)
    places = torch.arange(target.shape[1], device=target.device) * counts[:, None].double()
    places = places / lengths.clamp(min=1)
    nearest = (places + 0.5).floor()
    scores = (merit - DISTANCE_COST * (places - nearest).abs()).masked_fill(~present, -torch.inf)
    starts = torch.where(nearest[:, None] == spans[:, None], scores[:, None], -torch.inf).argmax(2)
    return torch.where(spans < counts[:, None], starts * (spans > 0), lengths)


class Trajectory(NamedTuple):
    """Every prediction of the reverse process, span after span. Each is [batch, predictions]."""

    present: Tensor
    span: Tensor
    step: Tensor
    previous: Tensor  # the span's last token so far; padding at step 0
    following: Tensor  # the next span's first token; padding at step 0, and in the last span
    label: Tensor  # the token to add, or padding to end the span


def trajectory(target: Tensor, starts: Tensor, counts: Tensor) -> Trajectory:
    total = starts[:, -1:] + counts[:, None]  # Each span's end is one more prediction.
    rows = torch.arange(int(total.max()), device=target.device).expand(len(target), -1)
    firsts = starts + torch.arange(starts.shape[1], device=target.device)
    span = (torch.searchsorted(firsts, rows.contiguous(), right=True) - 1).minimum(
        counts[:, None] - 1
    )
    step, end = rows - firsts.gather(1, span), starts.gather(1, span + 1)
    place, tokens = (rows - span).minimum(end), functional.pad(target, (0, 1))
    return Trajectory(
        rows < total,
        span,
        step,
        tokens.gather(1, (place - 1).clamp(min=0)) * (step > 0),
        tokens.gather(1, end) * (step > 0),
        tokens.gather(1, place) * (place < end),
    )
