"""Pre-norm transformer stacks with no causal mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisemt.settings.fields import Section, setting


@dataclass(frozen=True)
class TransformerSettings(Section):
    width: int = setting(128, "Size of embeddings and hidden states.", ge=4)
    layers: int = setting(3, "Layers in the encoder, and as many in the decoder.", ge=1)
    heads: int = setting(4, "Attention heads.", ge=1)
    feedforward_ratio: int = setting(4, "The feed-forward layer's size, in widths.", ge=1)
    dropout: float = setting(0.1, "Dropout on each sublayer's output.", ge=0, lt=1)

    def __post_init__(self) -> None:
        if self.width % self.heads or self.width % 4:
            raise ValueError(f"width {self.width} must divide by 4 and by heads ({self.heads})")


class Context(NamedTuple):
    """What attention looks at. Computed once, it serves every decoding step."""

    keys: Tensor  # [batch, heads, length, width / heads]
    values: Tensor
    present: Tensor  # [batch, 1, 1, length]


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        # A bias on keys cancels in the softmax, and one on values repeats the output's.
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.query = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def context(self, states: Tensor, present: Tensor) -> Context:
        keys, values = self.key_value(states).unflatten(-1, (2, self.heads, -1)).unbind(2)
        return Context(keys.transpose(1, 2), values.transpose(1, 2), present[:, None, None, :])

    def forward(self, states: Tensor, context: Context) -> Tensor:
        queries = self.query(states).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        keys, values, present = context
        if queries.is_cpu:
            # torch's CPU kernel is several times slower in bfloat16, above all backwards.
            queries, keys, values = queries.float(), keys.float(), values.float()
        with torch.autocast("cpu", enabled=False):
            attended = functional.scaled_dot_product_attention(queries, keys, values, present)
        mixed: Tensor = self.output(attended.transpose(1, 2).flatten(2))
        return mixed


class Layer(nn.Module):
    def __init__(self, settings: TransformerSettings, *, cross: bool) -> None:
        super().__init__()
        width, inner = settings.width, settings.width * settings.feedforward_ratio
        self.self_norm = nn.LayerNorm(width)
        self.self_attention = Attention(width, settings.heads)
        if cross:
            self.cross_norm = nn.LayerNorm(width)
            self.cross_attention = Attention(width, settings.heads)
        self.feedforward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, inner), nn.GELU(), nn.Linear(inner, width)
        )
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, states: Tensor, present: Tensor, source: Context | None) -> Tensor:
        normed = self.self_norm(states)
        context = self.self_attention.context(normed, present)
        states = states + self.dropout(self.self_attention(normed, context))
        if source is not None:
            states = states + self.dropout(self.cross_attention(self.cross_norm(states), source))
        output: Tensor = states + self.dropout(self.feedforward(states))
        return output


class Stack(nn.Module):
    """An encoder, or with `cross` a decoder."""

    def __init__(self, settings: TransformerSettings, *, cross: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(settings, cross=cross) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(settings.width)

    def contexts(self, encoded: Tensor, present: Tensor) -> list[Context]:
        """The encoder's output as each decoder layer reads it."""
        layers = (layer for layer in self.layers if isinstance(layer, Layer))
        return [layer.cross_attention.context(encoded, present) for layer in layers]

    def forward(
        self,
        states: Tensor,  # [batch, length, width]
        present: Tensor,  # [batch, length]
        condition: Tensor | None = None,  # [batch, 1, width], added to every layer's input
        source: Sequence[Context] = (),
    ) -> Tensor:
        for index, layer in enumerate(self.layers):
            if condition is not None:
                states = states + condition
            states = layer(states, present, source[index] if source else None)
        normed: Tensor = self.norm(states)
        return normed
