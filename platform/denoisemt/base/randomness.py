"""Counter-based random numbers, drawn for each example and not from a global generator.

Each number is a hash of the example's key, a purpose and a position, so neither the other
examples in a batch, nor padding, nor the worker that holds it can change what an example draws.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

# SplitMix64's constants, as signed integers because torch has no uint64 arithmetic.
_INCREMENT = 0x9E3779B97F4A7C15 - 2**64
_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64), (31, 1))
_FEISTEL_ROUNDS = 6


def derive_key(*parts: object) -> int:
    """Hash plain values to a 63-bit key, which is the same in every process."""
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


@dataclass(frozen=True)
class Draws:
    """A batch of random streams, one for each example."""

    keys: Tensor  # [batch], int64

    def fork(self, *purpose: object) -> "Draws":
        """Return new streams, independent of these and of those for any other purpose."""
        return Draws(_mix(self.keys ^ derive_key(*purpose)))

    def uniform(self, length: int) -> Tensor:
        """Return [batch, length] float64 in [0, 1). A second call returns the same numbers."""
        counters = torch.arange(1, length + 1, device=self.keys.device) * _INCREMENT
        return _shift(_mix(self.keys[:, None] + counters), 11).double() / 2**53


def categorical(weights: Tensor, uniform: Tensor) -> Tensor:
    """Sample by the inverse CDF. `weights` is [classes], or [*uniform.shape, classes]."""
    cumulative = weights.cumsum(-1, dtype=torch.float64)
    if weights.dim() == 1:
        found = torch.searchsorted(cumulative, uniform * cumulative[-1], right=True)
        return found.clamp_(max=len(weights) - 1)  # NaN weights are reported later, as NaN losses.
    levels = uniform[..., None] * cumulative[..., -1:]
    return torch.searchsorted(cumulative, levels, right=True).squeeze(-1)


def shuffled(indices: NDArray[np.int64], size: int, key: int) -> NDArray[np.int64]:
    """Return the values at `indices` in a random permutation of `range(size)`, lazily.

    A Feistel network permutes a range of 4**n, and is applied again until a value is below `size`.
    """
    bits = max(1, ((size - 1).bit_length() + 1) // 2)
    mask = (1 << bits) - 1
    values = torch.tensor(indices)
    pending = torch.arange(len(values))
    while len(pending):
        left, right = values[pending] >> bits, values[pending] & mask
        for step in range(_FEISTEL_ROUNDS):
            left, right = right, left ^ (_mix(right ^ derive_key(key, step)) & mask)
        values[pending] = (left << bits) | right
        pending = pending[values[pending] >= size]
    return values.numpy()


def _shift(bits: Tensor, by: int) -> Tensor:
    return (bits >> by) & ((1 << (64 - by)) - 1)


def _mix(bits: Tensor) -> Tensor:
    for by, multiplier in _ROUNDS:
        bits = (bits ^ _shift(bits, by)) * multiplier
    return bits
