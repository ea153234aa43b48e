"""The transformer that the diffusion and autoregressive models share."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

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
        tokens = (self.known[[*wanted]].any(0) | self.is_control).nonzero()[:, 0]
        bias = self.output_bias + self.log_counts[[*wanted] if len(wanted) == 1 else slice(None)]
        layer = OutputLayer(tokens, self.output_weight.index_select(0, tokens), bias[:, tokens])
        if self.output_weight.is_inference():  # It is frozen, so the layer stays valid.
            layer = self._outputs[wanted] = layer._replace(frozen=FrozenWeight(layer.weight))
        return layer

    def log_probabilities(self, states: Tensor, languages: Tensor, labels: Tensor) -> Tensor:
        output = self.output_layer(languages)
        columns = torch.searchsorted(output.tokens, labels, right=True)[:, None] - 1
        found = output(states, languages).float().log_softmax(1).gather(1, columns)[:, 0]
        return torch.where(self.known[languages, labels], found, IMPOSSIBLE)

    def cross_entropy(
        self, states: Tensor, languages: Tensor, labels: Tensor, smoothing: float
    ) -> Tensor:
        """Return [positions] losses, computing logits only for each language's own tokens."""
        losses = torch.zeros(len(labels), device=labels.device)
        for language, known in enumerate(self.known):
            rows, tokens = (languages == language).nonzero()[:, 0], known.nonzero()[:, 0]
            each = linear_cross_entropy(
                states.index_select(0, rows),
                self.output_weight.index_select(0, tokens),
                (self.output_bias + self.log_counts[language]).index_select(0, tokens),
                known.cumsum(0)[labels[rows]] - 1,
                smoothing,
            )
            losses = losses.index_add(0, rows, each.float())
        return losses

    @property
    def output_weight(self) -> Tensor:
        return self.embedding if self.output is None else self.output
