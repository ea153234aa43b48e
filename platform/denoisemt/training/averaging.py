"""A running average of a model's weights, which translates better than the latest weights do."""

import copy

import torch
from torch import nn

from denoisemt.models.base import Model


class WeightAverage(nn.Module):
    """An exponential moving average whose time constant is a `fraction` of the steps so far.

    A fixed time constant would lag early in a run, and average too little in a long one.
    """

    def __init__(self, model: Model, fraction: float, translates: bool) -> None:
        super().__init__()
        self.model, self.fraction = copy.deepcopy(model).requires_grad_(False), fraction
        self.translates = translates  # whether it back-translates in place of the latest weights

    @torch.no_grad()
    def update(self, model: Model, steps: int) -> None:
        weight = min(1.0, 1 / (self.fraction * steps))
        torch._foreach_lerp_([*self.model.parameters()], [*model.parameters()], weight)
