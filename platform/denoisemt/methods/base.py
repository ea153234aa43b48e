"""What the trainer and the translator ask of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from torch import Tensor, nn
from torch.optim import Optimizer

from denoisemt.corpus.batch import Batch
from denoisemt.text.vocabulary import Vocabulary

OptimizerFactory = Callable[[Iterable[nn.Parameter]], Optimizer]


@dataclass(frozen=True)
class Loss:
    """Sums over a batch. The trainer adds them up over workers before it divides."""

    total: Tensor
    tokens: Tensor  # what `total` and `terms` are divided by
    terms: Mapping[str, Tensor] = field(default_factory=dict)  # curves to log
    tallies: Mapping[str, Tensor] = field(default_factory=dict)  # for `Method.observe`


@dataclass(frozen=True)
class Learner:
    """One optimiser and what it minimises. Each gets a DDP wrapper of its own."""

    name: str
    module: nn.Module  # maps a Batch to a Loss
    optimizer: Optimizer


class Method(nn.Module, ABC):
    """A checkpoint holds the whole `state_dict`; a model folder holds only `network`'s."""

    Settings: ClassVar[type]  # the job's `method` section
    DecodeSettings: ClassVar[type]  # the job's `decode` section

    network: nn.Module
    max_length: int  # the longest source, in tokens, that `translate` takes

    def __init__(self, settings: Any, vocabulary: Vocabulary) -> None:
        super().__init__()

    @classmethod
    @abstractmethod
    def check(cls, settings: Any, decode: Any) -> None:
        """Raise InputError if this way of decoding does not suit this way of training."""

    @abstractmethod
    def learners(self, optimizer: OptimizerFactory) -> list[Learner]:
        """In the order of their updates. `optimizer` builds the one the job's `train` sets."""

    @abstractmethod
    def observe(self, tallies: Mapping[str, Tensor]) -> None:
        """Update extra state after a step, from tallies that are equal on every worker."""

    @abstractmethod
    def translate(self, batch: Batch, decode: Any) -> Tensor:
        """[batch, length] token ids, padded."""
