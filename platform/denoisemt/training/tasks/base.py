"""The interface of a task."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from denoisemt.data.batch import Batch
from denoisemt.data.settings import LanguagePair
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.models.base import Model


@dataclass(frozen=True)
class Mixing:
    """How much of training a task takes part in."""

    weight: float = 1.0  # of its loss
    span: tuple[float, float] = (0.0, math.inf)  # when it starts and ends, as fractions of training
    # Each example draws a number in [0, 1) from the named random stream, and is used if that
    # lies in `sample`. Tasks with one stream and disjoint ranges never use the same example.
    sample: tuple[float, float] = (0.0, 1.0)
    stream: str = ""


class Task(nn.Module, ABC):
    """A task turns some of a step's corpus examples into pairs for the model to learn from.

    A monolingual sentence arrives as an example from its language to itself. Whatever a task
    registers as a buffer or submodule is saved in checkpoints. A task and its batches are on the
    CPU, wherever the model is.
    """

    accepted: Tensor  # [languages, languages]

    def __init__(
        self, vocabulary: Vocabulary, directions: Iterable[LanguagePair], mixing: Mixing
    ) -> None:
        """The task is given only examples in these `directions`."""
        super().__init__()
        self.mixing = mixing
        accepted = torch.zeros([len(vocabulary.languages)] * 2, dtype=torch.bool)
        for direction in directions:
            accepted[tuple(map(vocabulary.language_index, direction))] = True
        self.register_buffer("accepted", accepted, persistent=False)

    def forward(self, batch: Batch, model: Model) -> Batch | None:
        """Return the task's pairs for this batch, or None if it uses none of the examples."""
        chosen = self.accepted[batch.languages[:, 0], batch.languages[:, 1]]
        low, high = self.mixing.sample
        if high - low < 1:
            numbers = self.forked(batch).draws.uniform(1)[:, 0]
            chosen = chosen & (low <= numbers) & (numbers < high)
        examples = batch.rows(chosen)
        return self.pairs(examples, model) if len(examples) else None

    def forked(self, batch: Batch) -> Batch:
        """Return the batch with this task's own random stream."""
        return replace(batch, draws=batch.draws.fork(self.mixing.stream))

    @abstractmethod
    def pairs(self, examples: Batch, model: Model) -> Batch:
        """Return a training pair for each example."""

    def after_step(self, model: Model) -> None:
        """Update the task's state after an optimiser step."""

    def after_validation(self, metrics: Mapping[str, float]) -> None:
        """Update the task's state from the `valid/*` metrics, which every worker has."""

    def start_from_trained(self, model: Model) -> None:
        """Prepare for fine-tuning, in which the model translates from the first step."""
