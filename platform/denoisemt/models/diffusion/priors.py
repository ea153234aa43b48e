"""The prior π: the distribution that corrupted tokens are drawn from."""

import torch
from torch import Tensor, nn

from denoisemt.base.registry import register
from denoisemt.models.diffusion.noise import Noise

# Learned logits are multiplied by this, so that they can move several nats in one run.
LOGIT_SCALE = 10
DECAY = 0.9  # per step, of the baseline's running mean
BUCKETS = 10  # ranges of t, each with its own baseline


@register("uniform")
@register("learned")  # The model replaces π with one that it trains.
class Uniform(Noise):
    """The paper's noise."""


@register("unigram")
class Unigram(Noise):
    """It pools all languages, with add-one smoothing."""

    def weights(self, token_counts: Tensor) -> Tensor:
        return token_counts.sum(0) + 1


@register("mask")
class Mask(Noise):
    def weights(self, token_counts: Tensor) -> Tensor:
        return torch.arange(token_counts.shape[1]) == self.vocabulary.mask


def learned_prior(logits: Tensor) -> Tensor:
    return (LOGIT_SCALE * logits.double()).softmax(0)


class ScoreFunction(nn.Module):
    """The score-function (REINFORCE) term gives π its gradient through the draw of y_t.

    ∇ E[ℓ] = E[∇ℓ + (ℓ - b) ∇ log q(y_t | y_0)] for any b that does not depend on y_t. Here b is
    the sentence's length times the mean loss of a token at about this t, in earlier steps.
    """

    baseline: Tensor  # [buckets]

    def __init__(self, timesteps: int) -> None:
        super().__init__()
        self.timesteps = timesteps
        self.register_buffer("baseline", torch.zeros(BUCKETS, dtype=torch.float64))

    def forward(
        self, losses: Tensor, log_probabilities: Tensor, sizes: Tensor, t: Tensor
    ) -> Tensor:
        """Return [batch] zeros whose gradient is that term."""
        advantages = losses.detach() - sizes * self.baseline[self._bucket(t)]
        return (advantages * (log_probabilities - log_probabilities.detach())).to(losses.dtype)

    def statistics(self, losses: Tensor, sizes: Tensor, t: Tensor) -> dict[str, Tensor]:
        sums = torch.stack([losses.detach(), sizes]).double()
        return {"baseline": sums.new_zeros(2, BUCKETS).index_add(1, self._bucket(t), sums)}

    def update(self, statistics: Tensor) -> None:
        losses, sizes = statistics
        self.baseline.lerp_(losses / sizes.clamp(min=1), (1 - DECAY) * sizes.sign())

    def _bucket(self, t: Tensor) -> Tensor:
        return (t - 1) * BUCKETS // self.timesteps
