"""Noise schedules. ᾱ_t is the probability that a token is still uncorrupted at step t."""

import math

import torch
from torch import Tensor


def cosine(timesteps: int) -> Tensor:
    """Return ᾱ_0 to ᾱ_T with s = 0.008 and each α_t square-rooted, as in Hoogeboom et al."""
    fractions = torch.arange(timesteps + 1, dtype=torch.float64) / timesteps
    curve = torch.cos((fractions + 0.008) / 1.008 * math.pi / 2) ** 2
    alphas = (curve[1:] / curve[:-1]).clamp(0.001, 1).sqrt()
    return torch.cat([alphas.new_ones(1), alphas.cumprod(0)])


def linear(timesteps: int) -> Tensor:
    """Return ᾱ_0 to ᾱ_T such that t / T of the tokens are corrupted at step t."""
    return 1 - torch.arange(timesteps + 1, dtype=torch.float64) / timesteps


SCHEDULES = {"cosine": cosine, "linear": linear}
