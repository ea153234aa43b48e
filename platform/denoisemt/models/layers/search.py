"""Left-to-right decoding: greedy search, sampling and beam search."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.devices import to_device
from denoisemt.base.randomness import Draws, categorical
from denoisemt.base.settings.fields import Section, setting
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD
from denoisemt.models.base import Candidates, Model
from denoisemt.models.layers.softmax import argmax

END = PAD  # Ending with the padding token leaves a finished sentence already padded.
CHECK_PERIOD = 4  # steps between two looks for finished sentences, each of which waits for a GPU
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


def decoding_defaults(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return defaults by dotted key, without a beam if the `given` settings sample."""
    with suppress(TypeError, ValueError):  # a wrong value is reported when it is validated
        if float(given.get("decode.temperature", 0)):
            return {key: value for key, value in defaults.items() if key != "decode.beam"}
    return dict(defaults)


class Search(NamedTuple):
    step: Step
    state: State
    first: Tensor  # [batch], the token that the decoder is fed first
    limits: Tensor  # [batch], on the host: the most tokens that each translation may have


class LeftToRight(Model):
    """A model that writes one token after another."""

    DecodeSettings = SearchSettings

    @abstractmethod
    def searches(self, batch: Batch) -> Iterator[tuple[Tensor, Search, Tensor]]:
        """Yield some rows of the batch, their search, and the token of each of its columns."""

    def translate(self, batch: Batch, decode: SearchSettings) -> Tensor:
        if decode.beam > 1:
            return self.candidates(batch, decode, 1).tokens[:, 0]
        draws = batch.draws.fork("sample")
        parts = [
            (rows, tokens[greedy_search(search, decode.temperature, Draws(draws.keys[rows]))])
            for rows, search, tokens in self.searches(batch)
        ]
        return _in_order(parts)

    def candidates(self, batch: Batch, decode: SearchSettings, count: int) -> Candidates:
        beam = max(decode.beam, count)
        if decode.temperature or beam == 1:
            return super().candidates(batch, decode, count)
        written, scores = [], []
        for rows, search, tokens in self.searches(batch):
            found = beam_search(search, beam, decode.length_penalty)
            written.append((rows, tokens[found.tokens[:, :count]]))
            scores.append((rows, found.scores[:, :count]))
        return Candidates(_in_order(written), _in_order(scores))


def _in_order(parts: list[tuple[Tensor, Tensor]]) -> Tensor:
    """Join the results for some rows each, and pad their last dimension."""
    length = max(each.shape[-1] for _, each in parts)
    joined = torch.cat([functional.pad(each, (0, length - each.shape[-1])) for _, each in parts])
    return joined[torch.cat([rows for rows, _ in parts]).argsort()]


def greedy_search(search: Search, temperature: float, draws: Draws) -> Tensor:
    """Return [batch, length] tokens: the likeliest at each step, or samples at a temperature."""
    step, state, tokens, limits = search
    longest, period = int(limits.max()), 1 if tokens.is_cpu else CHECK_PERIOD
    limits = to_device(limits, tokens.device)
    output = tokens.new_full((len(tokens), longest), END)
    rows, going = torch.arange(len(tokens), device=tokens.device), limits > 0
    uniform = draws.uniform(longest) if temperature else None
    for position in range(longest):
        logits, state = step(tokens, position, state)
        if uniform is None:
            tokens = argmax(logits)
        else:
            tokens = categorical((logits / temperature).softmax(1), uniform[rows, position])
        output[rows, position] = tokens * going
        going &= (tokens != END) & (limits > position + 1)
        if (position + 1) % period == 0 and len(kept := going.nonzero()[:, 0]) < len(rows):
            if not len(kept):
                break
            rows, tokens, limits, going = _select((rows, tokens, limits, going), kept)
            state = _select(state, kept)
    return output[:, : position + 1]


def beam_search(search: Search, beam: int, length_penalty: float) -> Candidates:
    """Return `beam` translations, ranked by log-probability / length ** `length_penalty`.

    A finished hypothesis keeps its slot in the beam, so the beam narrows until it is empty.
    """
    step, state, tokens, limits = search
    batch, device, limits = len(tokens), tokens.device, to_device(limits, tokens.device)
    sentences = torch.arange(batch, device=device)
    ranks = torch.arange(beam, device=device)
    finished = tokens.new_full((batch, beam, int(limits.max())), END)
    final_scores = torch.full((batch, beam), -math.inf, device=device)
    widths = torch.full((batch,), beam, device=device)
    # Each active hypothesis has a slot in a [batch, beam] grid.
    slots, scores = sentences * beam, torch.zeros(batch, device=device)
    prefixes = finished[:, 0, :0]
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
        places = ended.nonzero()[:, 0], ((beam - widths)[:, None] + ended.cumsum(1) - 1)[ended]
        finished[..., :position][places] = extended[ended]
        final_scores[places] = totals[ended].float() / position**length_penalty
        widths = widths - ended.sum(1)

        active = taken & ~ended
        slots = active.flatten().nonzero()[:, 0]
        tokens, scores, prefixes = chosen[active], totals[active], extended[active]
        state = _select(state, parents[active])
    final_scores, order = final_scores.sort(dim=1, descending=True, stable=True)
    return Candidates(finished[..., :position].take_along_dim(order[..., None], 1), final_scores)


def _select(state: State, rows: Tensor) -> State:
    return tuple(each.index_select(0, rows) for each in state)
