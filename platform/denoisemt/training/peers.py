"""Collective operations among a run's workers. They also work in a single process."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

K = TypeVar("K")
T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Peers:
    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> "Peers":
        if not distributed.is_initialized():
            return cls(device)
        return cls(device, distributed.get_rank(), distributed.get_world_size())

    @property
    def is_rank_zero(self) -> bool:
        """Only rank zero writes files."""
        return self.rank == 0

    def sum(self, values: Mapping[K, Tensor]) -> dict[K, Tensor]:
        """Sum each value over workers, in float64 and in one exchange."""
        flat = torch.cat([value.double().flatten() for value in values.values()])
        if self.size > 1:
            distributed.all_reduce(flat)
        parts = flat.split([value.numel() for value in values.values()])
        return {k: part.view_as(v) for (k, v), part in zip(values.items(), parts, strict=True)}

    def gather(self, value: T) -> list[T]:
        """Return every worker's value, by rank. This also acts as a barrier."""
        gathered: list[Any] = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(gathered, value)
        return gathered

    def distribute(self, work: Callable[[Sequence[T]], list[U]], items: Sequence[T]) -> list[U]:
        """Return `work(items)`, with each worker computing a part."""
        parts = self.gather(work(items[self.rank :: self.size]))
        return [parts[index % self.size][index // self.size] for index in range(len(items))]
