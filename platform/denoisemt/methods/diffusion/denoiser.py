"""The network that predicts ŷ_0 from the source, y_t and t."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisemt.methods.diffusion.settings import DiffusionSettings
from denoisemt.networks.positions import AxialPositions, SharePositions, sinusoid
from denoisemt.networks.transformer import Context, Stack
from denoisemt.text.vocabulary import PAD

TAGS = 2


class Denoiser(nn.Module):
    def __init__(self, settings: DiffusionSettings, vocabulary_size: int) -> None:
        super().__init__()
        self.settings = settings
        width, longest = settings.width, settings.max_length

        def table() -> nn.Parameter:
            return nn.Parameter(torch.randn(vocabulary_size, width) * width**-0.5)

        self.embedding = table()
        self.output = None if settings.tie_embeddings else table()
        self.output_bias = nn.Parameter(torch.zeros(vocabulary_size))
        axial = settings.positions == "axial"
        self.positions = AxialPositions(TAGS + longest, width) if axial else SharePositions(width)
        self.encoder = Stack(settings, cross=False)
        self.decoder = Stack(settings, cross=True)
        if settings.time_embedding != "none":
            self.time = nn.Linear(width, width)
        if settings.length == "predicted":
            self.length_change = nn.Linear(2 * width, 2 * longest)

    def encode(self, source: Tensor, t: Tensor | None) -> Tensor:
        """`source` is [batch, length]: the two language tags, then the sentence."""
        present = source != PAD
        time = self._time(t) if t is not None and self.settings.time_embedding == "both" else None
        encoded: Tensor = self.encoder(self._embed(source, present), present, time)
        return encoded

    def read(self, encoded: Tensor, source: Tensor) -> list[Context]:
        return self.decoder.contexts(encoded, source != PAD)

    def decode(self, noisy: Tensor, present: Tensor, t: Tensor, source: list[Context]) -> Tensor:
        time = None if self.settings.time_embedding == "none" else self._time(t)
        states: Tensor = self.decoder(self._embed(noisy, present), present, time, source)
        return states

    def logits(self, states: Tensor) -> Tensor:
        """The costliest layer, so callers pass only the positions that they need."""
        weight = self.embedding if self.output is None else self.output
        return functional.linear(states, weight, self.output_bias).float()

    def length_logits(self, encoded: Tensor, source: Tensor) -> Tensor:
        """[batch, L], for lengths 1 to L. What is learned is the change from the source's."""
        present = source != PAD
        sizes = present.sum(1, keepdim=True)
        # The root keeps the sentence's length visible in the pooled state.
        pooled = (encoded * present[..., None]).sum(1) / sizes.sqrt()
        changes: Tensor = self.length_change(torch.cat([pooled, encoded[:, 1]], dim=1))
        longest = self.settings.max_length
        lengths = torch.arange(1, longest + 1, device=source.device)
        return changes.gather(1, lengths - (sizes - TAGS) + longest - 1).float()

    def _embed(self, tokens: Tensor, present: Tensor) -> Tensor:
        scaled = functional.embedding(tokens, self.embedding) * self.settings.width**0.5
        placed: Tensor = scaled + self.positions(present)
        return placed

    def _time(self, t: Tensor) -> Tensor:
        embedded: Tensor = self.time(sinusoid(t, self.settings.width))
        return embedded[:, None]
