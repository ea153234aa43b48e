"""The interface between a model and the code that trains it or translates with it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import torch
from torch import Tensor, nn

from denoisemt.base.errors import InputError
from denoisemt.base.registry import Registry
from denoisemt.base.settings.fields import Section, setting
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD, Vocabulary
from denoisemt.models.lengths import TargetLengths

IMPOSSIBLE = -20.0  # the log-probability that is given to a token that a model cannot write


@dataclass(frozen=True)
class ModelSettings(Section):
    width: int = setting(128, "The size of embeddings and hidden states.", ge=4, multiple_of=2)
    dropout: float = setting(0.1, "The dropout rate.", ge=0, lt=1)
    label_smoothing: float = setting(0.1, "The cross-entropy's label smoothing.", ge=0, lt=1)
    max_length: int = setting(
        128,
        "L, in tokens. Longer training sentences are cut; longer input is split.",
        ge=2,
        le=4096,
    )

    @property
    def takes_any_length(self) -> bool:
        """Say whether the weights suit any `max_length`, so that fine-tuning may change it."""
        return True

    @property
    def cuts_sentences(self) -> bool:
        """Say whether longer training sentences are cut to `max_length`, and not dropped."""
        return False


class Encoded(NamedTuple):
    states: Tensor  # [batch, length, width]
    present: Tensor  # [batch, length], false for padding

    def rows(self, rows: Tensor | slice) -> "Encoded":
        return Encoded(self.states[rows], self.present[rows])


class Candidates(NamedTuple):
    """Each sentence's translations, the best first. A score is a log-probability per token."""

    tokens: Tensor  # [batch, count, length], padded
    scores: Tensor  # [batch, count]; minus infinity where the search found no more


@dataclass(frozen=True)
class Loss:
    """Losses are not averaged: the trainer sums them over all workers, then divides by `tokens`."""

    total: Tensor  # [batch] from a model, or already summed
    tokens: Tensor
    terms: Mapping[str, Tensor] = field(default_factory=dict)  # parts of the loss, for logging
    statistics: Mapping[str, Tensor] = field(default_factory=dict)  # for `Model.after_step`


class Model(nn.Module, ABC):
    """A checkpoint holds a model's whole `state_dict`, and a model folder only its `network`'s."""

    registry: ClassVar[Registry["Model"]] = Registry(
        "model",
        *(f"denoisemt.models.{name}.model" for name in ("diffusion", "spans", "recurrent")),
        "denoisemt.models.diffusion.aligned.model",
        "denoisemt.models.autoregressive",
    )
    Settings: ClassVar[type[ModelSettings]]  # its keys in the job's `method` section
    DecodeSettings: ClassVar[type]  # the job's `decode` section
    optimizer: ClassVar[Literal["adamw", "muon"]] = "adamw"  # the default for `train.optimizer`
    tunable: ClassVar[tuple[str, ...]] = ("dropout", "label_smoothing")  # in fine-tuning

    network: nn.Module
    has_unused_parameters = False  # DDP must know if a batch can leave some without a gradient

    def __init__(self, settings: Any, vocabulary: Vocabulary, token_counts: Tensor) -> None:
        """`token_counts` is [languages, vocabulary], counted in the training text."""
        super().__init__()
        self.settings, self.vocabulary, self.token_counts = settings, vocabulary, token_counts
        self.lengths = TargetLengths(token_counts, settings.max_length)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @classmethod
    def check(cls, settings: Any, decode: Any) -> None:
        """Raise InputError if the decoding settings do not suit the model's."""

    @abstractmethod
    def encode(self, batch: Batch) -> Encoded:
        """Return the encoder's states for the batch's sources."""

    @abstractmethod
    def loss(self, batch: Batch, source: Encoded) -> Loss:
        """Return the loss of each target, which has at most `settings.max_length` tokens."""

    @abstractmethod
    def translate(self, batch: Batch, decode: Any) -> Tensor:
        """Return [batch, length] token ids, padded."""

    @abstractmethod
    def log_probabilities(self, batch: Batch) -> Tensor:
        """Return [batch, length + 1]: one for each target token, one for its end, then zeros."""

    def score(self, batch: Batch) -> Tensor:
        """Return [batch], the mean of each target's log-probabilities."""
        return self.log_probabilities(batch).sum(1) / ((batch.target != PAD).sum(1) + 1)

    def candidates(self, batch: Batch, decode: Any, count: int) -> Candidates:
        """Draw `count` translations and score them. A search overrides this with its runners-up."""
        draws = [batch.draws, *(batch.draws.fork("candidate", n) for n in range(1, count))]
        targets = [self.translate(replace(batch, draws=each), decode) for each in draws]
        scores = torch.stack([self.score(replace(batch, target=each)) for each in targets], dim=1)
        tokens = nn.utils.rnn.pad_sequence([each.T for each in targets]).permute(2, 1, 0)
        scores, order = scores.sort(dim=1, descending=True, stable=True)
        return Candidates(tokens.take_along_dim(order[..., None], 1), scores)

    def limits(self, batch: Batch) -> Tensor:
        """Return [batch], the most tokens that each translation may have."""
        return self.lengths.limit(batch.languages, (batch.source != PAD).sum(1))

    def search(self, batch: Batch, decode: Any, count: int | None) -> tuple[Candidates, Tensor]:
        """Return `count` candidates, or with None one unscored, and a mask of those cut short."""
        if count:
            found = self.candidates(batch, decode, count)
        else:
            found = Candidates(self.translate(batch, decode)[:, None], torch.zeros(len(batch), 1))
        return found, (found.tokens != PAD).sum(2) >= self.limits(batch)[:, None]

    def rewrite(self, batch: Batch, free: Tensor, decode: Any) -> Tensor:
        """Return the targets with the `free` positions written again, if the model can do that."""
        return batch.target

    def drafts(self, batch: Batch, decode: Any) -> Tensor:
        """Return [batch, steps + 1, length]: each sentence from pure noise to its translation."""
        raise InputError("only a diffusion model has steps to show")

    def token_table(self) -> nn.Parameter:
        """Return the [vocabulary, width] embeddings, for `train.share_spelling`."""
        return self.network.get_parameter("embedding")

    def fast_decoding(self) -> Any:
        """Return the decoding settings that back-translation uses."""
        return self.DecodeSettings()

    def after_step(self, statistics: Mapping[str, Tensor]) -> None:
        """Update any running averages from `Loss.statistics`, summed over all workers."""

    def start_from(self, trained: Self) -> None:
        """Take over a trained model's weights. A new token starts as the mean of its old pieces."""
        weights, origins = trained.network.state_dict(), self.vocabulary.origins(trained.vocabulary)
        for name, own in self.network.state_dict().items():
            if own.shape != (old := weights[name]).shape:
                weights[name] = torch.cat([old, *(old[each].mean(0)[None] for each in origins)])
        self.network.load_state_dict(weights)

    def start_from_vectors(self, vectors: Tensor) -> None:
        """Initialise the embeddings from aligned [languages, vocabulary, size] vectors."""
        raise InputError("this model cannot start from vectors; set method.embeddings=random")
