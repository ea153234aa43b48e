"""Pre-norm transformer stacks. A causal stack can decode token by token from a cache."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from denoisemt.base.settings.fields import setting
from denoisemt.models.base import Encoded, ModelSettings

# cuDNN's attention builds a plan for each new shape, and nearly every batch has new shapes.
GPU_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class TransformerSettings(ModelSettings):
    layers: int = setting(3, "Layers in the encoder, and as many in the decoder.", ge=1)
    heads: int = setting(4, "Attention heads.", ge=1)
    feedforward_ratio: int = setting(4, "The feed-forward size, as a multiple of `width`.", ge=1)
    convolution: bool = setting(True, "Add a depthwise convolution over two neighbours to layers.")

    def __post_init__(self) -> None:
        if self.width % self.heads or self.width % 4:
            raise ValueError(f"width {self.width} must divide by 4 and by heads ({self.heads})")


class Context(NamedTuple):
    """The keys and values that attention reads. A source's are reused at every decoding step."""

    keys: Tensor  # [batch, heads, length, width / heads]
    values: Tensor
    present: Tensor | None  # [batch, 1, 1 or queries, length]; None means a causal mask

    def rows(self, rows: Tensor) -> "Context":
        present = None if self.present is None else self.present[rows]
        return Context(self.keys[rows], self.values[rows], present)


class Past(NamedTuple):
    """One layer's cache of the steps so far. A step adds a token to each of some sequences."""

    keys: Tensor  # [batch, heads, sequences × steps, width / heads]
    values: Tensor
    last: Tensor  # [batch, sequences, width]: the last step's normalised inputs, to convolve
    before: Tensor  # and those of the step before it


def additive(mask: Tensor) -> Tensor:
    """Return a mask as the numbers that attention adds to its scores, unless it already is."""
    return mask if mask.is_floating_point() else torch.where(mask, 0, -math.inf)


def attend(queries: Tensor, context: Context) -> Tensor:  # [batch, heads, length, width / heads]
    keys, values, present = context
    causal = present is None and queries.shape[2] > 1
    if queries.is_cpu and queries.dtype == torch.bfloat16:
        # At sentence lengths, torch's fused bfloat16 CPU kernel is several times slower.
        scores = keys @ (queries * keys.shape[3] ** -0.5).mT
        if causal:
            scores += scores.new_full(scores.shape[2:], -math.inf).tril(-1)
        elif present is not None:
            scores += additive(present).mT.to(scores.dtype)
        attended: Tensor = scores.softmax(2).mT @ values
        return attended
    with nullcontext() if queries.is_cpu else sdpa_kernel(GPU_BACKENDS):
        return functional.scaled_dot_product_attention(
            queries, keys, values, present, is_causal=causal
        )


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        # A key bias would cancel in the softmax, and a value bias would duplicate the output's.
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.query = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def context(self, states: Tensor, present: Tensor | None) -> Context:
        batch, length, _ = states.shape
        both = self.key_value(states).view(batch, length, 2, self.heads, -1)
        keys, values = both.permute(2, 0, 3, 1, 4).unbind()
        return Context(keys, values, None if present is None else present.view(batch, 1, 1, -1))

    def forward(self, states: Tensor, context: Context) -> Tensor:
        queries = self.query(states).view(*states.shape[:2], self.heads, -1).transpose(1, 2)
        mixed: Tensor = self.output(attend(queries, context).transpose(1, 2).flatten(2))
        return mixed


class FeedForward(nn.Sequential):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__(
            nn.LayerNorm(width), nn.Linear(width, inner), nn.GELU(), nn.Linear(inner, width)
        )


class Layer(nn.Module):
    def __init__(self, settings: TransformerSettings, *, cross: bool) -> None:
        super().__init__()
        width = settings.width
        self.self_norm = nn.LayerNorm(width)
        self.self_attention = Attention(width, settings.heads)
        self.taps = nn.Parameter(torch.randn(2 * width) * 0.3) if settings.convolution else None
        if cross:
            self.cross_norm = nn.LayerNorm(width)
            self.cross_attention = Attention(width, settings.heads)
        self.feedforward = FeedForward(width, width * settings.feedforward_ratio)
        self.dropout = settings.dropout

    def forward(self, states: Tensor, present: Tensor | None, source: Context | None) -> Tensor:
        """The layer is causal if `present` is None."""
        normed = self.self_norm(states)
        own = self.self_attention.context(normed, present)
        if present is None:
            window = functional.pad(normed, (0, 0, 2, 0))
        else:
            window = functional.pad(normed * present[..., None], (0, 0, 1, 1))
        neighbours = window[:, :-2], window[:, 1:-1] if present is None else window[:, 2:]
        return self.update(states, normed, own, neighbours, source)

    def step(
        self, states: Tensor, visible: Tensor | None, source: Context, past: Past | None
    ) -> tuple[Tensor, Past]:
        normed = self.self_norm(states)
        keys, values, mask = self.self_attention.context(normed, visible)
        if past:
            keys, values = torch.cat([past.keys, keys], 2), torch.cat([past.values, values], 2)
        recent = (past.before, past.last) if past else (torch.zeros_like(normed),) * 2
        states = self.update(states, normed, Context(keys, values, mask), recent, source)
        return states, Past(keys, values, normed, recent[1])

    def update(
        self,
        states: Tensor,
        normed: Tensor,
        own: Context,
        neighbours: Sequence[Tensor],  # two tensors like `normed`, for the convolution
        source: Context | None,
    ) -> Tensor:
        states = states + self._dropped(self.self_attention(normed, own))
        if self.taps is not None:
            first, second = self.taps.to(states.dtype).chunk(2)
            states = states.addcmul(neighbours[0], first).addcmul(neighbours[1], second)
        if source is not None:
            states = states + self._dropped(self.cross_attention(self.cross_norm(states), source))
        return states + self._dropped(self.feedforward(states))

    def _dropped(self, states: Tensor) -> Tensor:
        return functional.dropout(states, self.dropout) if self.training else states


class Stack(nn.Module):
    """A stack is an encoder or, with cross-attention, a decoder."""

    def __init__(self, settings: TransformerSettings, layers: int, *, cross: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(settings, cross=cross) for _ in range(layers))
        self.norm = nn.LayerNorm(settings.width)

    def __iter__(self) -> Iterator[Layer]:
        return (layer for layer in self.layers if isinstance(layer, Layer))

    def contexts(self, source: Encoded) -> list[Context]:
        """Project the encoder's states into keys and values for each decoder layer."""
        return [layer.cross_attention.context(*source) for layer in self]

    def forward(
        self,
        states: Tensor,  # [batch, length, width]
        present: Tensor | None,  # [batch, length]; None makes the stack causal
        condition: Tensor | None = None,  # [batch, 1, width], added to every layer's input
        source: Sequence[Context] = (),
    ) -> Tensor:
        for index, layer in enumerate(self.layers):
            if condition is not None:
                states = states + condition
            states = layer(states, present, source[index] if source else None)
        normed: Tensor = self.norm(states)
        return normed
