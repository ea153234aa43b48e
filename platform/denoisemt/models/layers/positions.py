"""Positional encodings."""

import math

import torch
from torch import Tensor, nn


def sinusoid(values: Tensor, width: int, longest: float = 10_000.0) -> Tensor:
    """Map [...] to [..., width], with wavelengths from 2π to nearly 2π × `longest`."""
    exponents = torch.arange(width // 2, device=values.device) / (width // 2)
    angles = values[..., None] * longest**-exponents
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


class AxialPositions(nn.Module):
    """Positions lie on a square grid, and each is encoded as its row's plus its column's vector."""

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        side = math.ceil(math.sqrt(length))
        self.rows = nn.Parameter(torch.randn(side, 1, width) * 0.5**0.5)
        self.columns = nn.Parameter(torch.randn(1, side, width) * 0.5**0.5)

    def forward(self, positions: Tensor, lengths: Tensor) -> Tensor:
        return (self.rows + self.columns).flatten(0, 1)[positions]


class RelativePositions(nn.Module):
    """Half of the channels encode the position, and half the position divided by the length.

    That fraction aligns a target position with the source before any target token is known.
    """

    waves: Tensor  # [4, width]

    def __init__(self, width: int) -> None:
        super().__init__()
        exponents = (torch.arange(width // 4) / (width // 4)).repeat(2)
        # Each channel is sin(phase + (position + shift) × (rate + relative rate / length)).
        phases, zeros = torch.tensor([0, math.pi / 2]).repeat_interleave(width // 4), 0 * exponents
        absolute = torch.stack([phases, zeros, 100**-exponents, zeros])
        relative = torch.stack([phases, zeros + 0.5, zeros, 32 * 32**-exponents])
        self.register_buffer("waves", torch.cat([absolute, relative], dim=1), persistent=False)

    def forward(self, positions: Tensor, lengths: Tensor) -> Tensor:
        """`positions` is [length] or [batch, length], and `lengths` is [batch]."""
        phases, shifts, rates, relative_rates = self.waves.unbind()
        rates = rates + relative_rates / lengths.view(-1, 1, 1)
        return phases.addcmul(positions[..., None] + shifts, rates).sin()
