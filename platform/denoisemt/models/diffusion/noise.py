"""The noise process. The objective and the sampler share one, so they cannot disagree."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from denoisemt.base.randomness import Draws, categorical
from denoisemt.base.registry import Registry
from denoisemt.base.settings.fields import Section
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.models.diffusion.schedule import SCHEDULES


class Noise(nn.Module):
    """At step t a token stays with probability α_t, or is drawn again from the prior π.

    That is Eq. 3, q(y_t | y_{t-1}) = α_t y_{t-1} + (1 - α_t) π. The paper's π is 1/K.
    """

    registry: ClassVar[Registry["Noise"]] = Registry(
        "multinomial noise", "denoisemt.models.diffusion.priors"
    )
    Settings: ClassVar[type] = Section  # its own keys in the job's `method` section

    alpha_bar: Tensor  # [T + 1]
    fixed: Tensor

    def __init__(self, settings: Any, vocabulary: Vocabulary, token_counts: Tensor) -> None:
        """`token_counts` is [languages, vocabulary], counted in the training text."""
        super().__init__()
        self.settings, self.vocabulary = settings, vocabulary
        self.timesteps: int = settings.timesteps
        self.learned: Callable[[], Tensor] | None = None  # It replaces the fixed π.
        weights = self.weights(token_counts).double()
        self.register_buffer("alpha_bar", self.schedule().double(), persistent=False)
        self.register_buffer("fixed", weights / weights.sum(), persistent=False)

    def weights(self, token_counts: Tensor) -> Tensor:
        """Return [K] numbers in proportion to π."""
        return torch.ones(token_counts.shape[1])

    def schedule(self) -> Tensor:
        """Return ᾱ_0 to ᾱ_T, which fall from 1 to about 0."""
        return SCHEDULES[self.settings.schedule](self.timesteps)

    @property
    def prior(self) -> Tensor:
        return self.learned() if self.learned else self.fixed

    def sample(self, length: int, draws: Draws) -> Tensor:
        """Return [batch, length] tokens of pure noise."""
        return categorical(self.prior.detach(), draws.fork("prior").uniform(length))

    def corrupt(self, clean: Tensor, t: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
        """Draw y_t ~ ᾱ_t y_0 + (1 - ᾱ_t) π (Eq. 4). Also return which positions were redrawn."""
        length = clean.shape[1]
        corrupted = draws.fork("corrupt").uniform(length) >= self.alpha_bar[t, None]
        return torch.where(corrupted, self.sample(length, draws), clean), corrupted

    def log_probability(self, clean: Tensor, noisy: Tensor, t: Tensor) -> Tensor:
        """Return [batch, length] values of log q(y_t | y_0) (Eq. 4)."""
        alpha_bar = self.alpha_bar[t, None]
        return (alpha_bar * (noisy == clean) + (1 - alpha_bar) * self.prior[noisy]).log()

    def reverse(self, noisy: Tensor, predicted: Tensor, t: int, s: int, draws: Draws) -> Tensor:
        """Draw y_s, for s < t, from Eq. 5 to 7: θ ∝ [α y_t + u] ⊙ f.

        Here α = ᾱ_t / ᾱ_s, u = (1 - α) π[y_t] and f = ᾱ_s ŷ_0 + (1 - ᾱ_s) π. So θ is a mixture:
        keep y_t with weight α f[y_t], or with weight u draw from f, which is ŷ_0 or π.
        `predicted` is ŷ_0: [batch, length, K] probabilities, or [batch, length] token ids.
        """
        length = noisy.shape[1]
        alpha_bar, alpha = self.alpha_bar[s], self.alpha_bar[t] / self.alpha_bar[s]
        one_hot = predicted.dim() == 2
        agreement = predicted == noisy if one_hot else predicted.gather(2, noisy[..., None])[..., 0]
        prior = self.prior[noisy]
        stay = alpha * (alpha_bar * agreement.double() + (1 - alpha_bar) * prior)
        leave = (1 - alpha) * prior
        moves = draws.fork("move").uniform(length) * (stay + leave) < leave
        denoised = moves & (draws.fork("denoise").uniform(length) < alpha_bar)

        tokens = torch.where(moves, self.sample(length, draws), noisy)
        if one_hot:
            return predicted.where(denoised, tokens)
        numbers = draws.fork("token").uniform(length)
        tokens[denoised] = categorical(predicted[denoised], numbers[denoised])
        return tokens
