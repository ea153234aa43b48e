"""The network that predicts ŷ_0 from the source, y_t and t."""

import torch
from torch import Tensor, nn

from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.models.base import Encoded
from denoisemt.models.diffusion.settings import DiffusionSettings
from denoisemt.models.layers.encoder_decoder import TAGS, EncoderDecoder
from denoisemt.models.layers.positions import sinusoid
from denoisemt.models.layers.transformer import Context


class Denoiser(EncoderDecoder):
    settings: DiffusionSettings

    def __init__(
        self, settings: DiffusionSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        super().__init__(settings, vocabulary, token_counts)
        self.decoder_tag |= settings.decoder_tag
        if settings.time_embedding != "none":
            self.time = nn.Linear(self.width, self.width)
        if settings.length == "predicted":
            self.length_change = nn.Linear(2 * self.width, 2 * settings.max_length)
        if settings.noise == "learned":  # It belongs to the network because decoding needs it.
            self.prior_logits = nn.Parameter(torch.zeros(vocabulary.size))

    def encode_at(self, batch: Batch, t: Tensor) -> Encoded:
        """Encode the source with the time embedding, for `time_embedding=both`."""
        return self.encode(batch, self._time(t))

    def decode(
        self, noisy: Tensor, present: Tensor, t: Tensor, languages: Tensor, source: list[Context]
    ) -> Tensor:
        """Return the decoder's states for y_t. `languages` are those of the targets."""
        time = None if self.settings.time_embedding == "none" else self._time(t)
        embedded = self.tagged(self.embed(noisy, present.sum(1)), languages)
        states: Tensor = self.decoder(embedded, present, time, source)
        return states

    def length_logits(self, source: Encoded) -> Tensor:
        """Return [batch, L] logits for lengths 1 to L, predicted as a change from the source's."""
        states, present = source
        sizes = present.sum(1, keepdim=True)
        # Dividing by the square root, not the length, lets the pooled state show the length.
        pooled = (states * present[..., None]).sum(1) / sizes.sqrt()
        changes: Tensor = self.length_change(torch.cat([pooled, states[:, 1]], dim=1))
        longest = self.settings.max_length
        lengths = torch.arange(1, longest + 1, device=states.device)
        return changes.gather(1, lengths - (sizes - TAGS) + longest - 1).float()

    def _time(self, t: Tensor) -> Tensor:
        embedded: Tensor = self.time(sinusoid(t, self.width))
        return embedded[:, None]
