"""The two samplers that turn noise into a sentence."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.devices import to_device
from denoisemt.base.randomness import Draws, categorical
from denoisemt.models.diffusion.noise import Noise
from denoisemt.models.layers.packing import Positions, all_positions
from denoisemt.models.layers.softmax import argmax

# (y_t [batch, length], t [batch], the wanted positions) to logits [wanted positions, K]
Predictor = Callable[[Tensor, Tensor, Positions], Tensor]
# (y_t, t) to ŷ_0, as [batch, length, K] probabilities or as [batch, length] token ids
Believer = Callable[[Tensor, Tensor], Tensor]
# (y_t, t, wanted [batch, length], its row sums on the host, draws) to [batch, length] tokens and
# log-probabilities, where they are wanted
Guesser = Callable[[Tensor, Tensor, Tensor, Tensor, Draws], tuple[Tensor, Tensor]]
DraftCallback = Callable[[Tensor], None]  # receives the padded y_t that each step starts from

# These map the fraction of steps done to the fraction of a sentence that is still noise.
PACES: dict[str, Callable[[float], float]] = {
    "linear": lambda done: 1 - done,
    "cosine": lambda done: math.cos(math.pi * done / 2),
}
# This is subtracted from a token's log-probability so that its neighbour is settled first.
NEIGHBOUR_PENALTY = 10.0


def believer(predict: Predictor, temperature: float) -> Believer:
    def predicted(noisy: Tensor, t: Tensor) -> Tensor:
        logits = predict(noisy, t, all_positions(noisy)).unflatten(0, noisy.shape)
        return _tempered(logits, temperature) if temperature else argmax(logits)

    return predicted


def guesser(predict: Predictor, columns: Tensor, temperature: float) -> Guesser:
    """`columns` holds the token that each of `predict`'s logits is for."""

    def guess(
        noisy: Tensor, t: Tensor, wanted: Tensor, counts: Tensor, draws: Draws
    ) -> tuple[Tensor, Tensor]:
        positions = wanted.nonzero_static(size=int(counts.sum())).unbind(1)
        chosen, confidence = choose(predict(noisy, t, positions), wanted, draws, temperature)
        tokens = noisy.masked_scatter(wanted, columns[chosen])
        return tokens, wanted.float().masked_scatter(wanted, confidence)

    return guess


def choose(
    logits: Tensor, wanted: Tensor, draws: Draws, temperature: float
) -> tuple[Tensor, Tensor]:
    """Return a column of the logits for each wanted position, and its log-probability."""
    if temperature:
        chosen = categorical(_tempered(logits, temperature), draws.uniform(wanted.shape[1])[wanted])
    else:
        chosen = argmax(logits)
    return chosen, logits.log_softmax(1).gather(1, chosen[:, None])[:, 0].float()


def sample_posterior(
    believe: Believer,
    noise: Noise,
    present: Tensor,
    draws: Draws,
    steps: int,
    on_draft: DraftCallback,
) -> Tensor:
    """Sample as the paper does: apply Eq. 5 from T down to 0, in `steps` equal jumps."""
    tokens = noise.sample(present.shape[1], draws)
    times = [noise.timesteps * step // steps for step in range(steps, -1, -1)]
    for t, s in pairwise(times):
        on_draft(tokens * present)
        predicted = believe(tokens, torch.full_like(draws.keys, t))
        if t > 1:
            tokens = noise.reverse(tokens, predicted, t, s, draws.fork(t))
        elif predicted.dim() == 3:
            # At t = 1 the loss is ŷ_0's own cross-entropy, so ŷ_0 is the reverse step.
            tokens = categorical(predicted, draws.fork(t).uniform(present.shape[1]))
        else:
            tokens = predicted
    return tokens * present


def sample_by_confidence(
    guess: Guesser,
    noise: Noise,
    present: Tensor,
    draws: Draws,
    steps: int,
    on_draft: DraftCallback,
    pace: str,
    apart: bool,
    held: Tensor | None = None,  # tokens to keep and write around; -1 elsewhere
) -> tuple[Tensor, Tensor]:
    """At each step, predict the noisy positions, then corrupt the least confident again.

    Return the tokens, and the sum of each sentence's log-probabilities.
    """
    length = present.shape[1]
    noisy = free = present if held is None else held < 0
    tokens = torch.zeros_like(present, dtype=torch.long) if held is None else held
    confidence = torch.zeros_like(present, dtype=torch.float32)
    counts = sizes = free.sum(1).cpu()  # After this wait, the host knows every step's shapes.
    for step in range(1, steps + 1):
        stream = draws.fork(step)
        tokens = torch.where(noisy, noise.sample(length, stream), tokens)
        on_draft(tokens)
        t = time_of(noisy, present, noise)
        guessed, certainty = guess(tokens, t, noisy, counts, stream)
        tokens, confidence = guessed.where(noisy, tokens), certainty.where(noisy, confidence)

        priority = confidence.masked_fill(~free, math.inf)
        if apart:
            priority = priority - NEIGHBOUR_PENALTY * _has_surer_neighbour(confidence, noisy)
        counts = (sizes.double() * PACES[pace](step / steps) + 1e-9).long()
        ranks = priority.argsort(dim=1, stable=True).argsort(1)
        noisy = ranks < to_device(counts, ranks.device)[:, None]
    return tokens, confidence.sum(1)


def time_of(noisy: Tensor, present: Tensor, noise: Noise) -> Tensor:
    """Return the t at which this fraction of each sentence is expected to be corrupted."""
    fraction = noisy.sum(1).double() / present.sum(1)
    return torch.searchsorted(1 - noise.alpha_bar, fraction).clamp(1, noise.timesteps)


def _has_surer_neighbour(confidence: Tensor, new: Tensor) -> Tensor:
    """Mark new tokens next to a more confident new one. Predicted apart, they often conflict."""
    rivals = functional.pad(confidence.masked_fill(~new, -math.inf), (1, 1), value=-math.inf)
    return new & (confidence < torch.maximum(rivals[:, :-2], rivals[:, 2:]))


def _tempered(logits: Tensor, temperature: float) -> Tensor:
    # Subtracting first keeps a tiny temperature from overflowing.
    return ((logits - logits.amax(-1, keepdim=True)) / max(temperature, 1e-30)).softmax(-1)
