"""A left-to-right transformer: the baseline that diffusion is compared with."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.registry import register
from denoisemt.base.settings.fields import setting
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD, Vocabulary
from denoisemt.models.base import Encoded, Loss
from denoisemt.models.layers.copying import CopyingEncoderDecoder
from denoisemt.models.layers.encoder_decoder import EncoderDecoderSettings, Predictions
from denoisemt.models.layers.search import END, LeftToRight, Search, State
from denoisemt.models.layers.transformer import Context, Past


@dataclass(frozen=True)
class AutoregressiveSettings(EncoderDecoderSettings):
    copy_source: bool = setting(False, "Add an attention head that can copy a source token.")


@register("autoregressive")
class Autoregressive(LeftToRight):
    """The decoder's first input is the target language's tag.

    The target's length is not known in advance, so relative positions use the source's length.
    """

    Settings = AutoregressiveSettings
    optimizer = "muon"

    network: CopyingEncoderDecoder

    def __init__(
        self, settings: AutoregressiveSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        super().__init__(settings, vocabulary, token_counts)
        self.network = CopyingEncoderDecoder(
            settings, vocabulary, token_counts, copy=settings.copy_source
        )

    def start_from_vectors(self, vectors: Tensor) -> None:
        self.network.start_from_vectors(vectors, self.token_counts)

    def encode(self, batch: Batch) -> Encoded:
        return self.network.encode(batch)

    def loss(self, batch: Batch, source: Encoded) -> Loss:
        predictions = self._teacher_forcing(batch, source)
        losses = self.network.cross_entropy(batch, predictions, self.settings.label_smoothing)
        return Loss(losses, (batch.target != PAD).sum() + len(batch))

    def log_probabilities(self, batch: Batch) -> Tensor:
        predictions = self._teacher_forcing(batch, self.encode(batch))
        return self.network.log_probabilities(batch, predictions)

    def _teacher_forcing(self, batch: Batch, source: Encoded) -> Predictions:
        network, languages = self.network, batch.languages[:, 1]
        inputs = torch.cat([network.tags[languages, None], batch.target], dim=1)
        labels = functional.pad(batch.target, (0, 1), value=END)
        embedded = network.tagged(network.embed(inputs, source.present.sum(1)), languages)
        contexts = network.contexts(batch, source)
        states = network.copied(network.decoder(embedded, None, source=contexts), contexts)
        scored = functional.pad(batch.host.target != PAD, (1, 0), value=True)
        return Predictions(states, labels, scored)

    def searches(self, batch: Batch) -> Iterator[tuple[Tensor, Search, Tensor]]:
        network, source = self.network, self.encode(batch)
        contexts = network.contexts(batch, source)
        lengths, languages = source.present.sum(1), batch.languages[:, 1]
        output = network.output_layer(batch.host.languages[:, 1]).without(network.is_control)

        def step(columns: Tensor, position: int, state: State) -> tuple[Tensor, State]:
            lengths, languages, *rest = state
            encoded, past = rest[: 3 * len(contexts)], rest[3 * len(contexts) :]
            embedded = network.embed(output.tokens[columns, None], lengths, position)
            states, cache = network.decode_step(
                network.tagged(embedded, languages),
                None,
                [Context(*each) for each in _groups(encoded, 3)],
                [Past(*each) for each in _groups(past, 4)],
            )
            logits = output(states[:, 0], languages)
            if not position:
                logits[:, END] = -math.inf
            cached = (each for layer in cache for each in layer)
            return logits, (lengths, languages, *encoded, *cached)

        encoded = (each for layer in contexts for each in layer if each is not None)
        first = torch.searchsorted(output.tokens, network.tags[languages])
        search = Search(step, (lengths, languages, *encoded), first, self.limits(batch.host))
        yield torch.arange(len(batch), device=first.device), search, output.tokens


def _groups(tensors: Sequence[Tensor], size: int) -> list[Sequence[Tensor]]:
    return [tensors[start : start + size] for start in range(0, len(tensors), size)]
