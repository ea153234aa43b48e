"""What the trainer and the translator ask of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from torch import Tensor, nn
from torch.optim import Optimizer

from denoisemt.base.errors import InputError
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    from denoisemt.data.prepared import PreparedCorpus
    from denoisemt.data.settings import DataSettings

OptimizerFactory = Callable[[nn.Module], Optimizer]
TextTranslator = Callable[[Sequence[str], str, str], list[str]]  # lines, source, target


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
    sparse: bool = False  # a batch may leave some parameters unused


class Method(nn.Module, ABC):
    """A checkpoint holds the whole `state_dict`; a model folder holds only `network`'s."""

    Settings: ClassVar[type]  # the job's `method` section
    DecodeSettings: ClassVar[type]  # the job's `decode` section
    tokenizers: ClassVar[tuple[Literal["lossless", "wordpiece"], ...]]  # its default first
    optimizer: ClassVar[Literal["adamw", "muon"]] = "adamw"  # its default
    # For `train.init_from`: the settings that may differ from the model's, and those not inherited.
    tunable: ClassVar[tuple[str, ...]] = ("dropout", "label_smoothing")
    per_corpus: ClassVar[tuple[str, ...]] = ()

    network: nn.Module
    max_length: int  # the longest source, in tokens, that `translate` takes
    zero_resource = False  # it makes its own examples for pairs that it has none of
    share = 0.0  # of training that is done, from 0 to 1; the trainer sets it before each step
    iteration_steps: int | None = None  # if it learns in iterations, each is validated

    def __init__(self, settings: Any, vocabulary: Vocabulary, token_counts: Tensor) -> None:
        """`token_counts` is [languages, vocabulary], of the training text."""
        super().__init__()

    @classmethod
    def check(cls, settings: Any, decode: Any) -> None:
        """Raise InputError if this way of decoding does not suit this way of training."""

    @classmethod
    @abstractmethod
    def check_data(cls, settings: Any, data: "DataSettings") -> None:
        """Raise InputError if it cannot learn from this kind of data."""

    @classmethod
    def prepare(cls, data: "DataSettings", corpus: "PreparedCorpus", cache: Path) -> None:
        """Add to a prepared corpus what `start` needs. It runs at launch, before any worker."""

    def start(self, corpus: "PreparedCorpus") -> None:
        """Set up what only training needs. A checkpoint, if there is one, is restored after."""

    def start_from(self, trained: "Method") -> None:
        """After `start`, to fine-tune a model."""
        self.network.load_state_dict(trained.network.state_dict())

    def baseline(self) -> TextTranslator | None:
        """What it starts from, which is validated as iteration 0."""
        return None

    @abstractmethod
    def learners(self, optimizer: OptimizerFactory) -> list[Learner]:
        """In the order of their updates. `optimizer` builds the one the job's `train` sets."""

    def observe(self, tallies: Mapping[str, Tensor]) -> None:
        """Update extra state after a step, from tallies that are equal on every worker."""

    @abstractmethod
    def translate(self, batch: Batch, decode: Any) -> Tensor:
        """[batch, length] token ids, padded."""

    def trace(self, batch: Batch, decode: Any) -> Tensor:
        """[batch, steps + 1, length]: each sentence, from pure noise to what `translate` gives."""
        raise InputError("only a diffusion model has steps to show")
