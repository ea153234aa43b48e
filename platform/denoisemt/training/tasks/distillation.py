"""Sequence-level distillation (Kim and Rush 2016): the targets are a teacher's translations."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.data.batch import Batch
from denoisemt.data.settings import LanguagePair
from denoisemt.data.vocabulary import PAD
from denoisemt.models.base import Model
from denoisemt.training.tasks.base import Mixing, Task


class Distillation(Task):
    """A pair keeps its own target if the teacher's is empty, or has a token that is not known."""

    known: Tensor  # [languages, vocabulary]

    def __init__(
        self,
        model: Model,
        directions: Iterable[LanguagePair],
        mixing: Mixing,
        teacher: Callable[[Batch], Tensor],
    ) -> None:
        super().__init__(model.vocabulary, directions, mixing)
        self.teacher = teacher
        self.register_buffer("known", model.token_counts > 0, persistent=False)

    def pairs(self, examples: Batch, model: Model) -> Batch:
        taught, own = self.teacher(examples), examples.target
        present = taught != PAD
        usable = present.any(1) & (self.known[examples.languages[:, 1:], taught] | ~present).all(1)
        length = max(taught.shape[1], own.shape[1])
        taught, own = (functional.pad(each, (0, length - each.shape[1])) for each in (taught, own))
        return replace(examples, target=torch.where(usable[:, None], taught, own))
