"""What a method is handed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from denoisemt.randomness import Draws
from denoisemt.text.vocabulary import PAD


class Example(NamedTuple):
    key: int  # seeds everything random about this example
    tags: tuple[int, int]  # the source's language, then the target's
    source: Sequence[int]
    target: Sequence[int] = ()


@dataclass(frozen=True)
class Batch:
    draws: Draws
    tags: Tensor  # [batch, 2]
    source: Tensor  # [batch, source length], padded
    target: Tensor  # [batch, target length], padded; of length 0 when translating

    @classmethod
    def collate(cls, examples: Sequence[Example], device: torch.device) -> "Batch":
        keys, tags, sources, targets = zip(*examples, strict=True)
        draws = Draws(torch.tensor(keys, device=device))
        return cls(draws, padded(tags, device), padded(sources, device), padded(targets, device))


def padded(rows: Sequence[Sequence[int]], device: torch.device) -> Tensor:
    length = max(map(len, rows))
    filled = [[*row, *[PAD] * (length - len(row))] for row in rows]
    return torch.tensor(filled, dtype=torch.long, device=device)
