"""Encodings of a token's place in its sentence."""

import math

import torch
from torch import Tensor, nn


def sinusoid(values: Tensor, width: int, longest: float = 10_000.0) -> Tensor:
    """[...] to [..., width], with wavelengths from 2π to nearly 2π × `longest`."""
    exponents = torch.arange(width // 2, device=values.device) / (width // 2)
    angles = values[..., None] * longest**-exponents
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


class AxialPositions(nn.Module):
    """Places are laid on a square grid; a place is its row's vector plus its column's."""

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        side = math.ceil(math.sqrt(length))
        self.rows = nn.Parameter(torch.randn(side, 1, width) * 0.5**0.5)
        self.columns = nn.Parameter(torch.randn(1, side, width) * 0.5**0.5)

    def forward(self, places: Tensor, sizes: Tensor) -> Tensor:
        return (self.rows + self.columns).flatten(0, 1)[places]


class SharePositions(nn.Module):
    """The place, and the place as a share of the length.

    The share lines a target position up with the source before any target token is known.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.each = width // 2

    def forward(self, places: Tensor, sizes: Tensor) -> Tensor:  # [length] and [batch]
        shares = sinusoid(32 * (places + 0.5) / sizes[:, None], self.each, 32.0)
        return torch.cat([sinusoid(places, self.each, 100.0).expand_as(shares), shares], dim=-1)
