"""What the methods that learn from pairs have in common."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from denoisemt.base.errors import InputError
from denoisemt.base.settings.fields import setting
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.models.base import Learner, Loss, Method, OptimizerFactory
from denoisemt.models.layers.encoder_decoder import EncoderDecoderSettings
from denoisemt.training.tasks.zero_resource import ZeroResource, bridges

if TYPE_CHECKING:
    from denoisemt.data.prepared import PreparedCorpus
    from denoisemt.data.settings import DataSettings


@dataclass(frozen=True)
class SupervisedSettings(EncoderDecoderSettings):
    label_smoothing: float = setting(0.1, "Of the cross-entropy.", ge=0, lt=1)
    zero_resource: float = setting(
        0.0, "The chance that an example is also back-translated into an unseen pair.", ge=0, le=1
    )
    zero_resource_denoising: float = setting(
        0.1, "The share of those that are noised in their own language instead.", ge=0, le=1
    )
    zero_resource_start: float = setting(
        0.5, "The share of training that passes before either begins.", ge=0, lt=1
    )


class Supervised(Method):
    tokenizers = ("lossless", "wordpiece")
    optimizer = "muon"
    tunable = (*Method.tunable, "zero_resource*", "*_weight", "time_sampling")
    per_corpus = ("zero_resource",)

    def __init__(
        self, settings: SupervisedSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        super().__init__(settings, vocabulary, token_counts)
        self.settings, self.max_length = settings, settings.max_length
        self.zero_resource = settings.zero_resource > 0

    @classmethod
    def check_data(cls, settings: SupervisedSettings, data: "DataSettings") -> None:
        if data.monolingual:
            raise InputError("this method learns from pairs; data.monolingual needs unsupervised")
        if not data.trained_pairs:
            raise InputError("no entry of data.parallel has train files")
        if settings.zero_resource and not bridges(data.trained_pairs):
            raise InputError(
                "method.zero_resource needs two languages that are each paired with a third, "
                "and not with each other"
            )

    def start(self, corpus: "PreparedCorpus") -> None:
        pairs = [(first.language, second.language) for first, second in corpus.training]
        self.unseen = ZeroResource(corpus.vocabulary, pairs)

    def learners(self, optimizer: OptimizerFactory) -> list[Learner]:
        return [Learner("train", self, optimizer(self))]

    def forward(self, batch: Batch) -> Loss:
        settings = self.settings
        if settings.zero_resource and self.share >= settings.zero_resource_start:
            chances = settings.zero_resource, settings.zero_resource_denoising
            batch = self.unseen(batch, *chances, self._draft)
        return self.loss(batch)

    @abstractmethod
    def loss(self, batch: Batch) -> Loss: ...

    @abstractmethod
    def quick_decoding(self) -> Any:
        """The `decode` section that back-translates."""

    def source(self, batch: Batch) -> Tensor:
        return torch.cat([batch.tags, batch.source[:, : self.max_length]], dim=1)

    def _draft(self, batch: Batch) -> Tensor:
        """Without dropout."""
        translations = self.eval().translate(batch, self.quick_decoding())
        self.train()
        return translations
