"""Left-to-right decoding: greedy search, sampling and beam search."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.randomness import Draws, categorical
from denoisemt.base.settings.fields import Section, setting
from denoisemt.data.vocabulary import PAD

END = PAD  # Ending with the padding token leaves a finished sentence already padded.
State = tuple[Tensor, ...]  # each tensor has one row for each hypothesis
Step = Callable[[Tensor, int, State], tuple[Tensor, State]]  # tokens, position -> logits


@dataclass(frozen=True)
class SearchSettings(Section):
    beam: int = setting(1, "Hypotheses kept for each sentence. 1 is greedy.", ge=1, le=100)
    length_penalty: float = setting(
        1.0, "Hypotheses are ranked by log-probability / length to this power.", ge=0, le=5
    )
    temperature: float = setting(
        0.0, "Above 0, tokens are sampled. That needs `beam` to be 1.", ge=0
    )

    def __post_init__(self) -> None:
        if self.temperature and self.beam > 1:
            raise ValueError("a temperature above 0 samples, and needs beam=1")


def decoding_defaults(defaults: Mapping[str, Any], given: object) -> dict[str, Any]:
    """Return defaults for a `decode` section. If the `given` one samples, they have no beam."""
    temperature = given.get("temperature") if isinstance(given, Mapping) else None
    with suppress(TypeError, ValueError):  # a wrong value is reported when it is validated
        if temperature and float(temperature):
            return {key: value for key, value in defaults.items() if key != "beam"}
    return dict(defaults)


class Search(NamedTuple):
    step: Step
    state: State
    first: Tensor  # [batch], the token that the decoder is fed first
    limits: Tensor  # [batch], the most tokens that each translation may have


def generate(search: Search, settings: SearchSettings, draws: Draws) -> Tensor:
    if settings.beam > 1:
        return beam_search(search, settings.beam, settings.length_penalty)
    return greedy_search(search, settings.temperature, draws.fork("sample"))


def greedy_search(search: Search, temperature: float, draws: Draws) -> Tensor:
    """Return [batch, length] tokens: the likeliest at each step, or samples at a temperature."""
    step, state, tokens, limits = search
    longest = int(limits.max())
    output = tokens.new_full((len(tokens), longest), END)
    rows = torch.arange(len(tokens), device=tokens.device)
    uniform = draws.uniform(longest) if temperature else None
    for position in range(longest):
        logits, state = step(tokens, position, state)
        if uniform is None:
            tokens = logits.argmax(1)
        else:
            tokens = categorical((logits / temperature).softmax(1), uniform[rows, position])
        output[rows, position] = tokens
        unfinished = ((tokens != END) & (limits[rows] > position + 1)).nonzero()[:, 0]
        if not len(unfinished):
            break
        if len(unfinished) < len(rows):
            rows, tokens, state = rows[unfinished], tokens[unfinished], _select(state, unfinished)
    return output[:, : position + 1]


def beam_search(search: Search, beam: int, length_penalty: float) -> Tensor:
    """Return [batch, length] tokens: the best by log-probability / length ** `length_penalty`.

    A finished hypothesis keeps its slot in the beam, so the beam narrows until it is empty.
    """
    step, state, tokens, limits = search
    batch, device = len(tokens), tokens.device
    sentences = torch.arange(batch, device=device)
    ranks = torch.arange(beam, device=device)
    best = tokens.new_full((batch, int(limits.max())), END)
    best_scores = torch.full((batch,), -math.inf, device=device)
    widths = torch.full((batch,), beam, device=device)
    # Each active hypothesis has a slot in a [batch, beam] grid.
    slots, scores, prefixes = sentences * beam, torch.zeros(batch, device=device), best[:, :0]
    position = 0
    while len(slots):
        logits, state = step(tokens, position, state)
        gains, choices = logits.log_softmax(1).topk(min(beam, logits.shape[1]))
        grid = scores.new_full((batch * beam, gains.shape[1]), -math.inf)
        grid[slots] = scores[:, None] + gains
        totals, picks = grid.view(batch, -1).topk(beam)
        taken = (ranks < widths[:, None]) & totals.isfinite()
        rows = slots.new_zeros(batch * beam)
        rows[slots] = torch.arange(len(slots), device=device)
        parents = rows[sentences[:, None] * beam + picks // gains.shape[1]]
        chosen = choices[parents, picks % gains.shape[1]]
        extended = torch.cat([prefixes[parents], chosen[..., None]], dim=2)
        position += 1

        ended = taken & ((chosen == END) | (limits[:, None] <= position))
        finals, which = (totals / position**length_penalty).masked_fill(~ended, -math.inf).max(1)
        better = finals > best_scores
        best_scores = torch.where(better, finals, best_scores)
        best[better] = functional.pad(extended[sentences, which], (0, best.shape[1] - position))[
            better
        ]
        widths = widths - ended.sum(1)

        active = taken & ~ended
        slots = active.flatten().nonzero()[:, 0]
        tokens, scores, prefixes = chosen[active], totals[active], extended[active]
        state = _select(state, parents[active])
    return best[:, :position]


def _select(state: State, rows: Tensor) -> State:
    return tuple(each.index_select(0, rows) for each in state)
