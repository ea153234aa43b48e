"""π, the distribution that noise tends to."""

import torch
from torch import Tensor, nn

from denoisemt.data.vocabulary import MASK

# Learned logits are stored this much smaller, so that they can cross several nats in one run.
LOGIT_SCALE = 10
MEMORY = 0.9  # of the baseline, per step
BANDS = 10  # of t, each with its own baseline


def fixed_prior(name: str, token_counts: Tensor) -> Tensor:
    """[K]. The unigram is of all languages together, with one added to each count."""
    size = token_counts.shape[1]
    weights = {
        "uniform": torch.ones(size),
        "unigram": token_counts.sum(0) + 1,
        "mask": torch.arange(size) == MASK,
    }[name].double()
    return weights / weights.sum()


def learned_prior(logits: Tensor) -> Tensor:
    return (LOGIT_SCALE * logits.double()).softmax(0)


class ScoreFunction(nn.Module):
    """The part of the bound's gradient that reaches π through the draw of y_t.

    ∇ E[ℓ] = E[∇ℓ + (ℓ - b) ∇ log q(y_t | y_0)] for any b that does not depend on y_t. Here b is
    the sentence's length times the mean loss of a token at about this t, in earlier steps.
    """

    baseline: Tensor  # [bands]

    def __init__(self, timesteps: int) -> None:
        super().__init__()
        self.timesteps = timesteps
        self.register_buffer("baseline", torch.zeros(BANDS, dtype=torch.float64))

    def forward(self, losses: Tensor, log_chances: Tensor, sizes: Tensor, t: Tensor) -> Tensor:
        """[batch] zeros, with that gradient."""
        advantages = losses.detach() - sizes * self.baseline[self._band(t)]
        return (advantages * (log_chances - log_chances.detach())).to(losses.dtype)

    def tally(self, losses: Tensor, sizes: Tensor, t: Tensor) -> dict[str, Tensor]:
        sums = torch.stack([losses.detach(), sizes]).double()
        return {"baseline": sums.new_zeros(2, BANDS).index_add(1, self._band(t), sums)}

    def observe(self, tally: Tensor) -> None:
        losses, sizes = tally
        self.baseline.lerp_(losses / sizes.clamp(min=1), (1 - MEMORY) * sizes.sign())

    def _band(self, t: Tensor) -> Tensor:
        return (t - 1) * BANDS // self.timesteps
