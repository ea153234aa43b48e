"""The network that predicts ŷ_0 from the source, y_t and t."""

import torch
from torch import Tensor, nn

from denoisemt.data.vocabulary import PAD
from denoisemt.models.diffusion.settings import DiffusionSettings
from denoisemt.models.layers.encoder_decoder import TAGS, EncoderDecoder
from denoisemt.models.layers.positions import sinusoid
from denoisemt.models.layers.transformer import Context


class Denoiser(EncoderDecoder):
    def __init__(self, settings: DiffusionSettings, token_counts: Tensor) -> None:
        super().__init__(settings, token_counts)
        self.settings = settings
        if settings.time_embedding != "none":
            self.time = nn.Linear(self.width, self.width)
        if settings.length == "predicted":
            self.length_change = nn.Linear(2 * self.width, 2 * settings.max_length)
        if settings.noise == "learned":  # here, as a stored model needs it
            self.prior_logits = nn.Parameter(torch.zeros(token_counts.shape[1]))

    def encode_at(self, source: Tensor, t: Tensor) -> Tensor:
        timed = self.settings.time_embedding == "both"
        return self.encode(source, self._time(t) if timed else None)

    def decode(
        self, noisy: Tensor, present: Tensor, t: Tensor, tags: Tensor, source: list[Context]
    ) -> Tensor:
        """`tags` are the targets' languages."""
        time = None if self.settings.time_embedding == "none" else self._time(t)
        embedded = self.embed(noisy, present.sum(1))
        if self.settings.decoder_tag:
            embedded = embedded + self.embedding[tags, None] * self.width**0.5
        states: Tensor = self.decoder(embedded, present, time, source)
        return states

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

    def _time(self, t: Tensor) -> Tensor:
        embedded: Tensor = self.time(sinusoid(t, self.width))
        return embedded[:, None]
