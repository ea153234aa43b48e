"""The transformer that diffusion and its autoregressive yardstick share."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisemt.base.settings.fields import setting
from denoisemt.data.vocabulary import FIRST_TAG, PAD
from denoisemt.models.layers.positions import AxialPositions, SharePositions
from denoisemt.models.layers.softmax import linear_cross_entropy
from denoisemt.models.layers.transformer import Context, Stack, TransformerSettings

TAGS = 2


@dataclass(frozen=True)
class EncoderDecoderSettings(TransformerSettings):
    max_length: int = setting(
        128, "L. Longer training sentences are cut, and longer input is split.", ge=2, le=4096
    )
    positions: Literal["share", "axial"] = setting(
        "share", "Sinusoids of the place and of its share of the length, or a learned grid."
    )
    tie_embeddings: bool = setting(True, "Use the token embeddings as the output layer.")
    own_vocabulary: bool = setting(
        True, "Write only the target language's tokens, and start from their frequencies."
    )


class OutputLayer(NamedTuple):
    """The costliest layer, for some of the tokens. Pass it only the positions that are needed."""

    tokens: Tensor  # [columns], rising
    table: Tensor  # [columns, width]
    bias: Tensor  # [languages, columns], or [1, columns] for them all

    def __call__(self, states: Tensor, tags: Tensor) -> Tensor:
        """[positions, columns] logits."""
        if len(self.bias) == 1:
            return functional.linear(states, self.table, self.bias[0])
        return functional.linear(states, self.table).float().add_(self.bias[tags - FIRST_TAG])


class EncoderDecoder(nn.Module):
    """A source is [batch, length]: the two language tags, then the sentence."""

    known: Tensor  # [languages, vocabulary]: what the output layer ranks, for each target
    frequencies: Tensor  # the same shape: a fixed part of its bias

    def __init__(self, settings: EncoderDecoderSettings, token_counts: Tensor) -> None:
        super().__init__()
        self.width, size = settings.width, token_counts.shape[1]
        self.own_vocabulary = settings.own_vocabulary

        def table() -> nn.Parameter:
            return nn.Parameter(torch.randn(size, self.width) * self.width**-0.5)

        self.embedding = table()
        self.output = None if settings.tie_embeddings else table()
        self.output_bias = nn.Parameter(torch.zeros(size))
        self.positions = (
            AxialPositions(TAGS + settings.max_length, self.width)
            if settings.positions == "axial"
            else SharePositions(self.width)
        )
        self.encoder = Stack(settings, cross=False)
        self.decoder = Stack(settings, cross=True)

        counts = token_counts.float() if settings.own_vocabulary else torch.ones(token_counts.shape)
        counts[:, PAD] = counts.amax(1)  # it ends a sentence
        self.register_buffer("known", counts > 0, persistent=False)
        self.register_buffer("frequencies", counts.log(), persistent=False)

    def embed(self, tokens: Tensor, sizes: Tensor, start: int = 0) -> Tensor:
        """`tokens` stand from place `start` on, in sentences of about `sizes`, [batch]."""
        places = torch.arange(start, start + tokens.shape[1], device=tokens.device)
        scaled = functional.embedding(tokens, self.embedding) * self.width**0.5
        placed: Tensor = scaled + self.positions(places, sizes)
        return placed

    def encode(self, source: Tensor, condition: Tensor | None = None) -> Tensor:
        present = source != PAD
        encoded: Tensor = self.encoder(self.embed(source, present.sum(1)), present, condition)
        return encoded

    def read(self, encoded: Tensor, source: Tensor) -> list[Context]:
        return self.decoder.contexts(encoded, source != PAD)

    def output_layer(self, tags: Tensor | None = None) -> OutputLayer:
        """For all tokens, or for those of these languages. A control token keeps its column."""
        bias = self.output_bias + self.frequencies[: None if self.own_vocabulary else 1]
        if tags is None:
            return OutputLayer(torch.arange(bias.shape[1], device=bias.device), self._table, bias)
        wanted = self.known[tags.unique() - FIRST_TAG].any(0)
        wanted[: FIRST_TAG + len(self.known)] = True
        tokens = wanted.nonzero()[:, 0]
        return OutputLayer(
            tokens, self._table.index_select(0, tokens), bias.index_select(1, tokens)
        )

    def cross_entropy(
        self, states: Tensor, tags: Tensor, wanted: Tensor, smoothing: float
    ) -> Tensor:
        """[positions], as from the output layer, but without the tokens that a language lacks."""
        losses = torch.zeros(len(tags), device=tags.device)
        for language, known in enumerate(self.known):
            members, tokens = (tags == FIRST_TAG + language).nonzero()[:, 0], known.nonzero()[:, 0]
            each = linear_cross_entropy(
                states.index_select(0, members),
                self._table.index_select(0, tokens),
                (self.output_bias + self.frequencies[language]).index_select(0, tokens),
                known.cumsum(0)[wanted[members]] - 1,
                smoothing,
            )
            losses = losses.index_add(0, members, each.float())
        return losses

    @property
    def _table(self) -> Tensor:
        return self.embedding if self.output is None else self.output
