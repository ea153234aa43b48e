"""The losses of a prediction ŷ_0. Positions are flattened: each argument is [positions, ...]."""

from typing import Any

import torch
from torch import Tensor

from denoisemt.models.diffusion.noise import Noise

# Stands in for the zeros of a prior such as the mask's, which keeps every logarithm finite.
FLOOR = 1e-30
# On a CPU, rows of logits are worked on in blocks of this many values, which stay in cache.
BLOCK = 1 << 17


def bound_terms(
    noise: Noise, logits: Tensor, clean: Tensor, noisy: Tensor, t: Tensor
) -> tuple[Tensor, Tensor]:
    """Eq. 8 at each position, and ŷ_0's cross-entropy, which is Eq. 8 at t = 1.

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

    ends, kind = torch.stack([clean, noisy]), torch.promote_types(logits.dtype, torch.float32)
    odds = alpha_bar / (1 - alpha_bar)
    log_predicted, f_sum = _Summary.apply(  # type: ignore[no-untyped-call]
        logits, ends.T, prior.to(kind), odds.to(kind)[:, None]
    )
    v = (1 - alpha_bar) * prior[ends]
    g_clean, g_noisy = alpha_bar * (ends == clean) + v
    f_clean, f_noisy = alpha_bar * log_predicted.T.double().exp() + v
    # Σ_k π_k log(g_k / f_k), as Σ_k π_k log(g_k / v_k) - Σ_k π_k log(f_k / v_k).
    spread = prior[clean] * (g_clean / v[0]).log() - f_sum

    normaliser = alpha * g_noisy + u
    expectation = alpha * g_noisy * (g_noisy / f_noisy).log() + u * (
        alpha_bar * (g_clean / f_clean).log() + (1 - alpha_bar) * spread
    )
    kl = expectation / normaliser + ((alpha * f_noisy + u) / normaliser).log()
    cross_entropy = -log_predicted[:, 0]
    return torch.where(t == 1, cross_entropy, kl.to(kind)), cross_entropy


class _Summary(torch.autograd.Function):
    """All that the bound needs of ŷ_0 = softmax(logits).

    That is log ŷ_0 at `ends`, and Σ_k π_k log(f_k / v_k) = Σ_k π_k log(1 + odds ŷ_k / π_k).
    Autograd would keep and write a dozen [positions, K] tensors for this; here there is one.
    """

    @staticmethod
    def forward(
        context: Any, logits: Tensor, ends: Tensor, prior: Tensor, odds: Tensor
    ) -> tuple[Tensor, Tensor]:
        context.save_for_backward(logits, ends, prior, odds)
        picked, sums = [], []
        for rows in _blocks(logits):
            log_predicted = logits[rows].log_softmax(1, prior.dtype)
            picked.append(log_predicted.gather(1, ends[rows]))
            sums.append(log_predicted.exp_().mul_(odds[rows]).div_(prior).add_(1).log_() @ prior)
        return torch.cat(picked), torch.cat(sums)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, Tensor | None, None]:
        logits, ends, prior, odds = context.saved_tensors
        of_picked, of_sums = gradients
        result = torch.empty_like(logits)
        of_prior = torch.zeros_like(prior) if context.needs_input_grad[2] else None
        for rows in _blocks(logits):
            predicted = logits[rows].softmax(1, prior.dtype)
            # First by log ŷ_0, then through the log-softmax.
            by_log = predicted * odds[rows]
            if of_prior is not None:
                ratio = by_log / prior
                of_prior += of_sums[rows] @ (ratio.log1p() - ratio / (1 + ratio))
            by_log.div_(by_log + prior).mul_(prior).mul_(of_sums[rows, None])
            by_log.scatter_add_(1, ends[rows], of_picked[rows])
            result[rows] = by_log.sub_(predicted.mul_(by_log.sum(1, keepdim=True)))
        return result, None, of_prior, None


def _blocks(logits: Tensor) -> list[slice]:
    size = max(1, BLOCK // logits.shape[1] if logits.is_cpu else len(logits))
    return [slice(start, start + size) for start in range(0, max(1, len(logits)), size)]


def bound(
    noise: Noise, logits: Tensor, clean: Tensor, noisy: Tensor, t: Tensor, auxiliary_weight: float
) -> Tensor:
    """The paper's loss, Eq. 8, times T: with t drawn at random it estimates the whole bound."""
    term, cross_entropy = bound_terms(noise, logits, clean, noisy, t)
    return noise.timesteps * term + auxiliary_weight * cross_entropy
