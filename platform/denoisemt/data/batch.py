"""Sentence pairs as padded tensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.devices import to_device
from denoisemt.base.randomness import Draws
from denoisemt.data.vocabulary import PAD


class Example(NamedTuple):
    key: int  # seeds every random choice about this example
    languages: tuple[int, int]  # the source's and the target's index in `Vocabulary.languages`
    source: Sequence[int]
    target: Sequence[int] = ()


@dataclass(frozen=True)
class Batch:
    draws: Draws
    languages: Tensor  # [batch, 2]
    source: Tensor  # [batch, source length], padded
    target: Tensor  # [batch, target length], padded; the length is 0 when translating

    @classmethod
    def collate(cls, examples: Sequence[Example], device: torch.device) -> "Batch":
        keys, *columns = zip(*examples, strict=True)
        return cls(Draws(torch.tensor(keys)), *map(padded, columns)).to(torch.device(device))

    @classmethod
    def concatenate(cls, parts: Sequence["Batch"]) -> "Batch":
        if len(parts) == 1:
            return parts[0]
        return cls(
            Draws(torch.cat([part.draws.keys for part in parts])),
            torch.cat([part.languages for part in parts]),
            _pad_and_concatenate([part.source for part in parts]),
            _pad_and_concatenate([part.target for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.languages)

    @cached_property
    def host(self) -> "Batch":
        """Return the batch on the CPU. That costs no wait if it came from there."""
        return self.to(torch.device("cpu"))

    def to(self, device: torch.device) -> "Batch":
        tensors = self.draws.keys, self.languages, self.source, self.target
        keys, *columns = (to_device(each, device) for each in tensors)
        moved = Batch(Draws(keys), *columns)
        if self.source.is_cpu:
            vars(moved)["host"] = replace(self)
        return moved

    def rows(self, rows: Tensor | slice) -> "Batch":
        draws = Draws(self.draws.keys[rows])
        return Batch(draws, self.languages[rows], self.source[rows], self.target[rows])

    def by_target_language(self) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Yield each target language with its rows, on the host and on the batch's device."""
        languages = self.host.languages[:, 1]
        for language in languages.unique().tolist():
            rows = (languages == language).nonzero()[:, 0]
            yield language, rows, to_device(rows, self.source.device)

    def truncate(self, length: int) -> "Batch":
        return replace(self, source=self.source[:, :length], target=self.target[:, :length])


def padded(rows: Sequence[Sequence[int]], device: torch.device | None = None) -> Tensor:
    length = max(map(len, rows))
    filled = [[*row, *[PAD] * (length - len(row))] for row in rows]
    return torch.tensor(filled, dtype=torch.long, device=device)


def _pad_and_concatenate(parts: Sequence[Tensor]) -> Tensor:
    length = max(part.shape[1] for part in parts)
    return torch.cat([functional.pad(part, (0, length - part.shape[1])) for part in parts])
