"""Writing a sentence from left to right: greedily, by sampling, or with a beam."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.randomness import Draws, categorical
from denoisemt.base.settings.fields import Section, setting
from denoisemt.data.vocabulary import PAD

END = PAD  # so a finished sentence is already padded
State = tuple[Tensor, ...]  # each with a row for a hypothesis
Step = Callable[[Tensor, int, State], tuple[Tensor, State]]  # tokens, place -> logits


@dataclass(frozen=True)
class SearchSettings(Section):
    beam: int = setting(1, "Hypotheses kept for each sentence. 1 is greedy.", ge=1, le=100)
    length_penalty: float = setting(
        1.0, "A beam's winner has the best log-probability over length to this power.", ge=0, le=5
    )
    temperature: float = setting(0.0, "Above 0, sample each token. It needs a beam of 1.", ge=0)

    def __post_init__(self) -> None:
        if self.temperature and self.beam > 1:
            raise ValueError("a temperature above 0 samples, and needs beam=1")


class Search(NamedTuple):
    step: Step
    state: State
    first: Tensor  # [batch], the token that the decoder is fed first
    limits: Tensor  # [batch], the most tokens that each answer may have


def write(search: Search, settings: SearchSettings, draws: Draws) -> Tensor:
    if settings.beam > 1:
        return beam_search(search, settings.beam, settings.length_penalty)
    return greedy_search(search, settings.temperature, draws.fork("sample"))


def greedy_search(search: Search, temperature: float, draws: Draws) -> Tensor:
    """[batch, length]. Above temperature 0 it samples."""
    step, state, tokens, limits = search
    longest = int(limits.max())
    output = tokens.new_full((len(tokens), longest), END)
    rows = torch.arange(len(tokens), device=tokens.device)
    uniform = draws.uniform(longest) if temperature else None
    for place in range(longest):
        logits, state = step(tokens, place, state)
        if uniform is None:
            tokens = logits.argmax(1)
        else:
            tokens = categorical((logits / temperature).softmax(1), uniform[rows, place])
        output[rows, place] = tokens
        going = ((tokens != END) & (limits[rows] > place + 1)).nonzero()[:, 0]
        if not len(going):
            break
        if len(going) < len(rows):
            rows, tokens, state = rows[going], tokens[going], _select(state, going)
    return output[:, : place + 1]


def beam_search(search: Search, beam: int, length_penalty: float) -> Tensor:
    """[batch, length]: the best by log-probability / length ** `length_penalty`.

    A hypothesis that ends keeps its place in the beam, so the beam narrows until it is empty.
    """
    step, state, tokens, limits = search
    batch, device = len(tokens), tokens.device
    sentences = torch.arange(batch, device=device)
    ranks = torch.arange(beam, device=device)
    best = tokens.new_full((batch, int(limits.max())), END)
    best_scores = torch.full((batch,), -math.inf, device=device)
    widths = torch.full((batch,), beam, device=device)
    # The living hypotheses, as slots of a [batch, beam] grid.
    slots, scores, written = sentences * beam, torch.zeros(batch, device=device), best[:, :0]
    place = 0
    while len(slots):
        logits, state = step(tokens, place, state)
        gains, choices = logits.log_softmax(1).topk(min(beam, logits.shape[1]))
        grid = scores.new_full((batch * beam, gains.shape[1]), -math.inf)
        grid[slots] = scores[:, None] + gains
        totals, picks = grid.view(batch, -1).topk(beam)
        taken = (ranks < widths[:, None]) & totals.isfinite()
        rows = slots.new_zeros(batch * beam)
        rows[slots] = torch.arange(len(slots), device=device)
        parents = rows[sentences[:, None] * beam + picks // gains.shape[1]]
        chosen = choices[parents, picks % gains.shape[1]]
        extended = torch.cat([written[parents], chosen[..., None]], dim=2)
        place += 1

        ended = taken & ((chosen == END) | (limits[:, None] <= place))
        finals, which = (totals / place**length_penalty).masked_fill(~ended, -math.inf).max(1)
        better = finals > best_scores
        best_scores = torch.where(better, finals, best_scores)
        best[better] = functional.pad(extended[sentences, which], (0, best.shape[1] - place))[
            better
        ]
        widths = widths - ended.sum(1)

        living = taken & ~ended
        slots = living.flatten().nonzero()[:, 0]
        tokens, scores, written = chosen[living], totals[living], extended[living]
        state = _select(state, parents[living])
    return best[:, :place]


def _select(state: State, rows: Tensor) -> State:
    return tuple(each.index_select(0, rows) for each in state)
