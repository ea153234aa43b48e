"""ᾱ_t, the chance that a token has not been drawn again by step t."""

import math

import torch
from torch import Tensor


def cosine(timesteps: int) -> Tensor:
    """[T + 1]: the cosine schedule with s = 0.008, each α_t square-rooted (Hoogeboom et al.)."""
    shares = torch.arange(timesteps + 1, dtype=torch.float64) / timesteps
    curve = torch.cos((shares + 0.008) / 1.008 * math.pi / 2) ** 2
    alphas = (curve[1:] / curve[:-1]).clamp(0.001, 1).sqrt()
    return torch.cat([alphas.new_ones(1), alphas.cumprod(0)])


def linear(timesteps: int) -> Tensor:
    """[T + 1]: t / T of the tokens are corrupted at step t."""
    return 1 - torch.arange(timesteps + 1, dtype=torch.float64) / timesteps


SCHEDULES = {"cosine": cosine, "linear": linear}
