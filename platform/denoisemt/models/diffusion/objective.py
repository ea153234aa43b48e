"""The variational bound. Sentences are flattened, so each argument is [positions, ...]."""

from typing import Any

import torch
from torch import Tensor

from denoisemt.models.diffusion.noise import Noise

# Zeros in a prior, such as the mask's, are raised to this so that logarithms stay finite.
FLOOR = 1e-30
# On a CPU, rows of logits are worked on in blocks of this many values, which stay in cache.
BLOCK = 1 << 17


def bound_terms(
    noise: Noise, logits: Tensor, clean: Tensor, noisy: Tensor, t: Tensor
) -> tuple[Tensor, Tensor]:
    """Return Eq. 8 at each position, and ŷ_0's cross-entropy, which is Eq. 8 at t = 1.

    For t ≥ 2 it is KL(θ(y_t, y_0) ‖ θ(y_t, ŷ_0)), here without building either posterior. With
    u = (1 - α_t) π[y_t], v = (1 - ᾱ_{t-1}) π, g = ᾱ_{t-1} y_0 + v and f = ᾱ_{t-1} ŷ_0 + v, the
    true posterior is q = (α_t y_t + u) ⊙ g / (α_t g[y_t] + u), and

        KL = Σ_k q_k log(g_k / f_k) + log((α_t f[y_t] + u) / (α_t g[y_t] + u)).

    The terms nearly cancel, so all that is not [positions, K] is computed in float64.
    """
    prior = noise.prior.clamp(min=FLOOR)
    later = t.clamp(min=2)
    alpha_bar = noise.alpha_bar[later - 1]
    alpha = noise.alpha_bar[later] / alpha_bar
    u = (1 - alpha) * prior[noisy]

    tokens, dtype = torch.stack([clean, noisy]), torch.promote_types(logits.dtype, torch.float32)
    odds = alpha_bar / (1 - alpha_bar)
    log_predicted, f_sum = _BoundStatistics.apply(  # type: ignore[no-untyped-call]
        logits, tokens.T, prior.to(dtype), odds.to(dtype)[:, None]
    )
    v = (1 - alpha_bar) * prior[tokens]
    g_clean, g_noisy = alpha_bar * (tokens == clean) + v
    f_clean, f_noisy = alpha_bar * log_predicted.T.double().exp() + v
    # Σ_k π_k log(g_k / f_k), as Σ_k π_k log(g_k / v_k) - Σ_k π_k log(f_k / v_k).
    spread = prior[clean] * (g_clean / v[0]).log() - f_sum

    normaliser = alpha * g_noisy + u
    expectation = alpha * g_noisy * (g_noisy / f_noisy).log() + u * (
        alpha_bar * (g_clean / f_clean).log() + (1 - alpha_bar) * spread
    )
    kl = expectation / normaliser + ((alpha * f_noisy + u) / normaliser).log()
    cross_entropy = -log_predicted[:, 0]
    return torch.where(t == 1, cross_entropy, kl.to(dtype)), cross_entropy


class _BoundStatistics(torch.autograd.Function):
    """Compute the two things that the bound needs from ŷ_0 = softmax(logits).

    They are log ŷ_0 at `tokens`, and Σ_k π_k log(f_k / v_k) = Σ_k π_k log(1 + odds ŷ_k / π_k).
    Autograd would keep and write a dozen [positions, K] tensors for this; here there is one.
    """

    @staticmethod
    def forward(
        context: Any, logits: Tensor, tokens: Tensor, prior: Tensor, odds: Tensor
    ) -> tuple[Tensor, Tensor]:
        context.save_for_backward(logits, tokens, prior, odds)
        picked, sums = [], []
        for rows in _blocks(logits):
            log_predicted = logits[rows].log_softmax(1, prior.dtype)
            picked.append(log_predicted.gather(1, tokens[rows]))
            sums.append(log_predicted.exp_().mul_(odds[rows]).div_(prior).add_(1).log_() @ prior)
        return torch.cat(picked), torch.cat(sums)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, Tensor | None, None]:
        logits, tokens, prior, odds = context.saved_tensors
        picked_gradient, sums_gradient = gradients
        result = torch.empty_like(logits)
        prior_gradient = torch.zeros_like(prior) if context.needs_input_grad[2] else None
        for rows in _blocks(logits):
            predicted = logits[rows].softmax(1, prior.dtype)
            # Differentiate with respect to log ŷ_0 first, then through the log-softmax.
            by_log = predicted * odds[rows]
            if prior_gradient is not None:
                ratio = by_log / prior
                prior_gradient += sums_gradient[rows] @ (ratio.log1p() - ratio / (1 + ratio))
            by_log.div_(by_log + prior).mul_(prior).mul_(sums_gradient[rows, None])
            by_log.scatter_add_(1, tokens[rows], picked_gradient[rows])
            result[rows] = by_log.sub_(predicted.mul_(by_log.sum(1, keepdim=True)))
        return result, None, prior_gradient, None


def _blocks(logits: Tensor) -> list[slice]:
    size = max(1, BLOCK // logits.shape[1] if logits.is_cpu else len(logits))
    return [slice(start, start + size) for start in range(0, max(1, len(logits)), size)]


def bound(
    noise: Noise, logits: Tensor, clean: Tensor, noisy: Tensor, t: Tensor, auxiliary_weight: float
) -> Tensor:
    """Return the paper's loss, Eq. 8, times T, which for a random t estimates the whole bound."""
    term, cross_entropy = bound_terms(noise, logits, clean, noisy, t)
    return noise.timesteps * term + auxiliary_weight * cross_entropy
