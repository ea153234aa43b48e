"""The transformer that the diffusion and autoregressive models share."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisemt.base.devices import to_device
from denoisemt.base.settings.fields import setting
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD, Vocabulary
from denoisemt.models.base import IMPOSSIBLE, Encoded
from denoisemt.models.layers.freezing import FrozenWeight
from denoisemt.models.layers.positions import AxialPositions, RelativePositions
from denoisemt.models.layers.softmax import linear_cross_entropy
from denoisemt.models.layers.transformer import Stack, TransformerSettings

TAGS = 2  # The encoder reads the source's and the target's language tag before the sentence.
VECTOR_SHARE = 0.75  # of an embedding's variance, if it starts from a given vector


@dataclass(frozen=True)
class EncoderDecoderSettings(TransformerSettings):
    positions: Literal["share", "axial"] = setting(
        "share", "`share`: sinusoids of the position and of position / length. `axial`: learned."
    )
    tie_embeddings: bool = setting(True, "Use the token embeddings as the output layer.")
    own_vocabulary: bool = setting(
        True, "Write only tokens seen in the target language, biased by their log frequency."
    )
    encoder_tags: bool = setting(
        True, "Show both languages to the encoder. If not, only the decoder sees the target's."
    )

    @property
    def takes_any_length(self) -> bool:
        return self.positions != "axial"


@dataclass(frozen=True)
class UnevenSettings(EncoderDecoderSettings):
    """A decoder that runs at every step is faster if the encoder has most of the layers."""

    decoder_layers: int | None = setting(
        None, "The decoder's part of twice `layers`. If null, half.", ge=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.decoder_layers or 0) >= 2 * self.layers:
            raise ValueError("decoder_layers must be below twice layers, to leave an encoder")


class OutputLayer(NamedTuple):
    """The output projection, restricted to some tokens because it is the costliest layer."""

    tokens: Tensor  # [columns], ascending token ids
    weight: Tensor  # [columns, width]
    bias: Tensor  # [languages, columns], or [1, columns] if all languages share it
    frozen: FrozenWeight | None = None

    def __call__(self, states: Tensor, languages: Tensor) -> Tensor:
        """Return [positions, columns] logits."""
        shared, frozen = self.bias[0] if len(self.bias) == 1 else None, self.frozen
        logits = (
            frozen(states, shared) if frozen else functional.linear(states, self.weight, shared)
        )
        return logits.float().add_(self.bias[languages]) if shared is None else logits

    def without(self, forbidden: Tensor) -> "OutputLayer":
        """Return a layer that never writes the tokens in a [vocabulary] mask."""
        return self._replace(bias=self.bias.masked_fill(forbidden.take(self.tokens), -math.inf))


class Predictions(NamedTuple):
    states: Tensor  # [batch, length, width], for the output layer
    labels: Tensor  # [batch, length]
    scored: Tensor  # [batch, length], on the host: the positions that count


class EncoderDecoder(nn.Module):
    tags: Tensor  # [languages], token ids
    is_control: Tensor  # [vocabulary]; false for padding, which also ends a sentence
    known: Tensor  # [languages, vocabulary]: the tokens that may be written in each language
    log_counts: Tensor  # [languages, vocabulary]: a fixed part of the output bias

    def __init__(
        self,
        settings: EncoderDecoderSettings,
        vocabulary: Vocabulary,
        token_counts: Tensor,
        decoder_layers: int | None = None,
    ) -> None:
        """The encoder gets whatever `decoder_layers` leaves of both stacks' layers."""
        super().__init__()
        self.settings, self.width, size = settings, settings.width, vocabulary.size

        def table() -> nn.Parameter:
            return nn.Parameter(torch.randn(size, self.width) * self.width**-0.5)

        self.embedding = table()
        self.output = None if settings.tie_embeddings else table()
        self.output_bias = nn.Parameter(torch.zeros(size))
        self.positions = (
            AxialPositions(TAGS + settings.max_length, self.width)
            if settings.positions == "axial"
            else RelativePositions(self.width)
        )
        layers = decoder_layers or settings.layers
        self.encoder = Stack(settings, 2 * settings.layers - layers, cross=False)
        self.decoder = Stack(settings, layers, cross=True)

        counts = token_counts.float() if settings.own_vocabulary else torch.ones(token_counts.shape)
        counts[:, PAD] = counts.amax(1)  # Every sentence ends with it.
        is_control = torch.isin(torch.arange(size), torch.tensor(vocabulary.controls))
        is_control[PAD] = False
        self.mask, self.decoder_tag = vocabulary.mask, not settings.encoder_tags
        self._known_on_host, self._controls = counts > 0, is_control.nonzero()[:, 0]
        self._outputs: dict[frozenset[int], OutputLayer] = {}
        self.register_buffer("tags", torch.tensor(vocabulary.tags), persistent=False)
        self.register_buffer("is_control", is_control, persistent=False)
        self.register_buffer("known", counts > 0, persistent=False)
        self.register_buffer("log_counts", counts.log(), persistent=False)

    @torch.no_grad()
    def start_from_vectors(self, vectors: Tensor, token_counts: Tensor) -> None:
        """Mix [languages, vocabulary, size] vectors, in principal components, into the table."""
        mean = (vectors * token_counts[..., None]).sum(0)[:, : self.width]
        rotation = nn.init.orthogonal_(torch.empty(mean.shape[1], self.width))
        fitted = functional.normalize(mean) @ rotation
        mixed = VECTOR_SHARE**0.5 * fitted + (1 - VECTOR_SHARE) ** 0.5 * self.embedding
        self.embedding.copy_(torch.where(fitted.any(1, keepdim=True), mixed, self.embedding))

    def embed(self, tokens: Tensor, lengths: Tensor, start: int = 0) -> Tensor:
        """Embed tokens that stand from position `start` on, in sentences of these lengths."""
        positions = torch.arange(start, start + tokens.shape[1], device=tokens.device)
        embedded: Tensor = self.tokens(tokens) + self.positions(positions, lengths)
        return embedded

    def tokens(self, tokens: Tensor) -> Tensor:
        return functional.embedding(tokens, self.embedding) * math.sqrt(self.width)

    def source_tokens(self, batch: Batch) -> Tensor:
        tags = self.tags[batch.languages]
        shown = tags if self.settings.encoder_tags else torch.full_like(tags, self.mask)
        return torch.cat([shown, batch.source[:, : self.settings.max_length]], dim=1)

    def source_lengths(self, batch: Batch) -> Tensor:
        """Count the source tokens that the encoder reads, on the host."""
        return (batch.host.source[:, : self.settings.max_length] != PAD).sum(1)

    def tagged(self, embedded: Tensor, languages: Tensor) -> Tensor:
        """Add the targets' `languages` to the decoder's inputs, if the settings ask for that."""
        if not self.decoder_tag:
            return embedded
        return embedded + self.tokens(self.tags[languages, None])

    def encode(self, batch: Batch, condition: Tensor | None = None) -> Encoded:
        tokens = self.source_tokens(batch)
        present = tokens != PAD
        states = self.encoder(self.embed(tokens, present.sum(1)), present, condition)
        return Encoded(states, present)

    def output_layer(self, languages: Tensor | None = None) -> OutputLayer:
        """Return the layer for all tokens, or for the control tokens and these languages'."""
        if languages is None:
            bias = self.output_bias + self.log_counts[: None if self.settings.own_vocabulary else 1]
            tokens = torch.arange(bias.shape[1], device=bias.device)
            return OutputLayer(tokens, self.output_weight, bias)
        if (wanted := frozenset(languages.tolist())) in self._outputs:
            return self._outputs[wanted]
        written = self._known_on_host[[*wanted]].any(0).index_fill(0, self._controls, True)
        tokens, first = to_device(written.nonzero()[:, 0], self.known.device), min(wanted)
        own = slice(first, first + 1) if len(wanted) == 1 else slice(None)
        bias = self.output_bias + self.log_counts[own]
        layer = OutputLayer(tokens, self.output_weight.index_select(0, tokens), bias[:, tokens])
        if self.output_weight.is_inference():  # It is frozen, so the layer stays valid.
            layer = self._outputs[wanted] = layer._replace(frozen=FrozenWeight(layer.weight))
        return layer

    def log_probabilities(self, batch: Batch, predictions: Predictions) -> Tensor:
        """Return [batch, length] log-probabilities of the labels, and 0 where none is scored."""
        states, labels, scored = predictions
        scored, output = to_device(scored, states.device), self.output_layer(batch.languages[:, 1])
        positions = scored.nonzero(as_tuple=True)
        states, languages, labels = (
            states[positions],
            batch.languages[positions[0], 1],
            labels[positions],
        )
        columns = torch.searchsorted(output.tokens, labels, right=True)[:, None] - 1
        found = output(states, languages).float().log_softmax(1).gather(1, columns)[:, 0]
        found = torch.where(self.known[languages, labels], found, IMPOSSIBLE)
        return scored.float().masked_scatter(scored, found)

    def cross_entropy(self, batch: Batch, predictions: Predictions, smoothing: float) -> Tensor:
        """Return each sentence's loss, computing logits only for its language's own tokens."""
        states, labels, scored = predictions
        losses = torch.zeros(len(batch), device=states.device)
        for language, known in enumerate(self._known_on_host):
            own = scored & (batch.host.languages[:, 1:] == language)
            positions, tokens = (
                to_device(each.flatten().nonzero()[:, 0], states.device) for each in (own, known)
            )
            each = linear_cross_entropy(
                states.flatten(0, 1).index_select(0, positions),
                self.output_weight.index_select(0, tokens),
                (self.output_bias + self.log_counts[language]).index_select(0, tokens),
                self.known[language].cumsum(0)[labels.take(positions)] - 1,
                smoothing,
            )
            losses = losses.index_add(0, positions // scored.shape[1], each.float())
        return losses

    @property
    def output_weight(self) -> Tensor:
        return self.embedding if self.output is None else self.output
