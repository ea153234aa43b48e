"""Choosing a token or a blank for the places that one step of a sampler asks for."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.randomness import Draws
from denoisemt.data.vocabulary import PAD
from denoisemt.models.diffusion.aligned.denoiser import Canvas, CanvasDenoiser
from denoisemt.models.diffusion.sampler import choose
from denoisemt.models.layers.encoder_decoder import OutputLayer
from denoisemt.models.layers.packing import all_positions, first_places

MOST_SHIFT = 1.5  # of the log odds of a token, on the way to a sentence's length


@dataclass(frozen=True)
class CanvasGuesser:
    """It is a `sampler.Guesser`."""

    network: CanvasDenoiser
    canvas: Canvas
    output: OutputLayer
    languages: Tensor  # [batch], the targets'
    lengths: Tensor | None  # [batch], the tokens to aim for. With None, no guess is blank.
    temperature: float

    def __call__(
        self, noisy: Tensor, t: Tensor, wanted: Tensor, counts: Tensor, draws: Draws
    ) -> tuple[Tensor, Tensor]:
        at = first_places(wanted)[:, : max(1, int(counts.max()))]
        asked, settled = wanted.gather(1, at), noisy * (self.canvas.present & ~wanted)
        odds, states = self.network.denoise(self.canvas, noisy, t, at)
        if self.lengths is None:
            odds = torch.full_like(odds, math.inf)
        else:
            # Late in decoding a forced token would be a filler, so the shift fades with the noise.
            strength = (t[:, None] / self.network.settings.timesteps).sqrt()
            odds = _steered(odds.masked_fill(~asked, -math.inf), settled, self.lengths, strength)
        writes = asked & (odds > 0)
        if writes.is_cpu:
            scored, (rows, columns) = writes, writes.nonzero(as_tuple=True)
        else:  # A GPU also scores the blanks, as it would have to wait to learn where they are.
            scored, (rows, columns) = torch.ones_like(writes), all_positions(writes)
        logits = self.output(states[rows, columns], self.languages[rows])
        chosen, certainty = choose(logits, scored, draws, self.temperature)

        guessed = torch.zeros_like(at).masked_scatter(scored, self.output.tokens[chosen]) * writes
        confidence = torch.zeros_like(odds).masked_scatter(scored, certainty) * writes
        confidence += functional.logsigmoid(odds.abs())
        if self.lengths is not None:
            # Two places that cannot see each other's guess may both write one token. The second is
            # left blank, and stays doubtful, so that a later step can write a true repeat.
            tokens = settled.scatter_add(1, at, guessed)
            twice = _repeats(tokens, tokens != noisy).gather(1, at)
            guessed = guessed.masked_fill(twice, PAD)
            confidence = torch.where(twice, functional.logsigmoid(-odds), confidence)
        tokens = torch.zeros_like(noisy).scatter(1, at, guessed)
        return tokens, wanted.float().scatter(1, at, confidence)

    def believe(self, noisy: Tensor, t: Tensor) -> Tensor:
        """It is a `sampler.Believer`, which needs no random numbers at temperature 0."""
        counts = torch.full(t.shape, noisy.shape[1])  # an upper bound that needs no wait for a GPU
        return self(noisy, t, self.canvas.present, counts, Draws(t))[0]

    def runners_up(self, tokens: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Return the [batch, count, places] likeliest changes of one token, and their costs."""
        states = self.network.denoise(self.canvas, tokens, torch.ones_like(self.languages)).states
        written = rows, places = (tokens != PAD).nonzero(as_tuple=True)
        logits = self.output(states[written], self.languages[rows]).float()
        own = torch.searchsorted(self.output.tokens, tokens[written])[:, None]
        gaps = (logits.gather(1, own) - logits).scatter(1, own, math.inf)
        closest = gaps.topk(min(count, gaps.shape[1]), largest=False)
        costs = gaps.new_full((*tokens.shape, count), math.inf)
        others = torch.zeros_like(costs, dtype=torch.long)
        slots = rows, places, slice(closest.values.shape[1])
        costs[slots], others[slots] = closest.values, self.output.tokens[closest.indices]
        costs, chosen = costs.flatten(1).topk(count, largest=False)
        changed = tokens[:, None].repeat(1, count, 1)
        changed.scatter_(
            2, chosen[..., None] // count, others.flatten(1).gather(1, chosen)[..., None]
        )
        return changed, costs.clamp(min=0)


def _steered(odds: Tensor, settled: Tensor, lengths: Tensor, strength: Tensor) -> Tensor:
    """Shift each sentence's log odds, towards as many positive ones as it lacks tokens.

    A token whose place is uncertain has low odds at each place, and would otherwise be left out.
    """
    written = (settled != PAD).sum(1, keepdim=True)
    lacking = (lengths[:, None] - written).clamp(min=0).minimum(odds.isfinite().sum(1, True))
    ordered = functional.pad(odds.sort(1, descending=True).values, (1, 1), value=-math.inf)
    ordered[:, 0] = math.inf
    middle = (ordered.gather(1, lacking) + ordered.gather(1, lacking + 1)).nan_to_num(0.0) / 2
    threshold = strength * middle.clamp(-MOST_SHIFT, MOST_SHIFT)
    # No translation is empty.
    return odds - torch.where(written > 0, threshold, threshold.minimum(ordered[:, 1:2] - 0.01))


def _repeats(tokens: Tensor, new: Tensor) -> Tensor:
    """Mark the new tokens that repeat a new token before them, with only blanks between."""
    order = first_places(tokens != PAD)
    packed = tokens.masked_fill(~new, PAD).gather(1, order)
    same = (packed[:, 1:] == packed[:, :-1]) & (packed[:, 1:] != PAD)
    return torch.zeros_like(new).scatter(1, order[:, 1:], same)
