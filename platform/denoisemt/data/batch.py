"""What a method is handed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.randomness import Draws
from denoisemt.data.vocabulary import PAD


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

    @classmethod
    def joined(cls, parts: Sequence["Batch"]) -> "Batch":
        return cls(
            Draws(torch.cat([part.draws.keys for part in parts])),
            torch.cat([part.tags for part in parts]),
            stacked([part.source for part in parts]),
            stacked([part.target for part in parts]),
        )

    def rows(self, rows: Tensor) -> "Batch":
        draws = Draws(self.draws.keys[rows])
        return Batch(draws, self.tags[rows], self.source[rows], self.target[rows])


def stacked(parts: Sequence[Tensor]) -> Tensor:
    length = max(part.shape[1] for part in parts)
    return torch.cat([functional.pad(part, (0, length - part.shape[1])) for part in parts])


def padded(rows: Sequence[Sequence[int]], device: torch.device) -> Tensor:
    length = max(map(len, rows))
    filled = [[*row, *[PAD] * (length - len(row))] for row in rows]
    return torch.tensor(filled, dtype=torch.long, device=device)
