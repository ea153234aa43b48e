"""A bidirectional LSTM encoder, and an LSTM decoder with attention."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisemt.base.settings.fields import setting
from denoisemt.models.base import ModelSettings

# The attention bias distinguishes this many positions on either side of the diagonal.
MAX_OFFSET = 12


@dataclass(frozen=True)
class RecurrentSettings(ModelSettings):
    layers: int = setting(1, "LSTM layers in the encoder, and as many in the decoder.", ge=1)
    residual: bool = setting(True, "Add residual connections from source embeddings to the output.")
    diagonal_bias: bool = setting(
        True, "Learn an attention bias for each offset from the diagonal."
    )
    decoders: Literal["shared", "per_language"] = setting(
        "shared", "One decoder, whose first token names the language, or one for each language."
    )


class _Lstm(nn.Module):
    """One LSTM layer, whose state is [batch, 2, size]: the hidden state, then the cell."""

    def __init__(self, inputs: int, size: int, *, amplify: bool) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, size, batch_first=True)
        if amplify:
            # An LSTM shrinks its input threefold, so a stack's signal would vanish.
            nn.init.normal_(self.lstm.get_parameter("weight_ih_l0"), std=3 * inputs**-0.5)
        with torch.no_grad():
            self.lstm.get_parameter("bias_hh_l0")[size : 2 * size] += 1  # the forget gate

    def forward(self, inputs: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Run over whole sequences or, given a `state`, over one more token."""
        # Most processors have no bfloat16 LSTM, and on a GPU autocast would choose float16.
        with torch.autocast(inputs.device.type, enabled=False):
            if state is None:
                outputs, (hidden, cell) = self.lstm(inputs.float())
                return outputs, torch.stack([hidden[0], cell[0]], dim=1)
            # nn.LSTM would repack its weights for every token.
            hidden, cell = torch.lstm_cell(
                inputs[:, 0].float(), state.unbind(1), *self.lstm.parameters()
            )
        return hidden[:, None], torch.stack([hidden, cell], dim=1)


class RecurrentEncoder(nn.Module):
    """A bidirectional LSTM, in which each direction has half of the width."""

    def __init__(self, settings: RecurrentSettings) -> None:
        super().__init__()
        self.residual = settings.residual
        self.forwards, self.backwards = (
            nn.ModuleList(
                _Lstm(settings.width, settings.width // 2, amplify=index > 0 and not self.residual)
                for index in range(settings.layers)
            )
            for _ in range(2)
        )
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, embedded: Tensor, present: Tensor) -> Tensor:  # [batch, length, width]
        # Reversing each sentence in place leaves its padding last, and is faster than packing.
        positions = torch.arange(present.shape[1], device=present.device)
        mirror = torch.where(present, present.sum(1, keepdim=True) - 1 - positions, positions)[
            ..., None
        ]
        states, mirror = embedded, mirror.expand_as(embedded)
        for ahead, back in zip(self.forwards, self.backwards, strict=True):
            inputs = self.dropout(states)
            mirrored = back(inputs.gather(1, mirror))[0]
            outputs = torch.cat(
                [ahead(inputs)[0], mirrored.gather(1, mirror[..., : mirrored.shape[2]])], dim=2
            )
            states = inputs + outputs if self.residual else outputs
        return states


class AttentionDecoder(nn.Module):
    """The first layer's output is the attention query; later layers read the context vector.

    There is no input feeding, so training can process whole sentences at once.
    """

    def __init__(self, settings: RecurrentSettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.layers = nn.ModuleList(
            _Lstm(2 * width if index else width, width, amplify=index > 0 and not settings.residual)
            for index in range(settings.layers)
        )
        self.query = nn.Linear(width, width)
        self.readout = nn.Linear(2 * width, width)
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(settings.dropout)
        if settings.diagonal_bias:
            self.offsets = nn.Parameter(-0.5 * torch.arange(-MAX_OFFSET, MAX_OFFSET + 1.0).abs())

    def initial_state(self, source: Tensor) -> Tensor:
        shape = len(source), len(self.layers), 2, self.settings.width
        return torch.zeros(shape, device=source.device)

    def forward(
        self,
        embedded: Tensor,  # [batch, length, width], of the target from `position` on
        source: Tensor,  # [batch, source length, width]
        present: Tensor,  # [batch, source length]
        state: Tensor | None = None,  # [batch, layers, 2, width], to decode one token
        position: int = 0,
    ) -> tuple[Tensor, Tensor]:
        before = [None] * len(self.layers) if state is None else state.unbind(1)
        hidden, first = self.layers[0](self.dropout(embedded), before[0])
        context = self._attend(hidden, source, present, position)
        states = [first]
        for index in range(1, len(self.layers)):
            inputs = torch.cat([self.dropout(hidden), context], dim=2)
            hidden, last = self.layers[index](inputs, before[index])
            states.append(last)
        output = self.readout(torch.cat([self.dropout(hidden), context], dim=2))
        output = 3 * (output / 3).tanh() + context if self.settings.residual else output.tanh()
        return self.norm(output), torch.stack(states, dim=1)

    def _attend(self, hidden: Tensor, source: Tensor, present: Tensor, position: int) -> Tensor:
        scores = self.query(hidden) @ source.transpose(1, 2)
        if self.settings.residual:
            scores = scores * self.settings.width**-0.25  # Residual states are larger.
        if self.settings.diagonal_bias:
            targets = torch.arange(position, position + hidden.shape[1], device=hidden.device)
            offsets = torch.arange(source.shape[1], device=hidden.device) - targets[:, None]
            scores = scores + self.offsets[offsets.clamp(-MAX_OFFSET, MAX_OFFSET) + MAX_OFFSET]
        weights = functional.softmax(scores.masked_fill(~present[:, None], -math.inf), dim=2)
        return weights @ source
