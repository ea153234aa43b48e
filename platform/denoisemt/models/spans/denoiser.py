"""The network that predicts the next token of every span."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisemt.data.vocabulary import Vocabulary
from denoisemt.models.layers.copying import CopyingEncoderDecoder
from denoisemt.models.layers.encoder_decoder import TAGS
from denoisemt.models.layers.transformer import Context
from denoisemt.models.spans.noise import Trajectory
from denoisemt.models.spans.settings import SpanSettings

TOLD_STEPS = 8  # Later steps share an embedding.


class SpanDenoiser(CopyingEncoderDecoder):
    def __init__(
        self, settings: SpanSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        layers = settings.decoder_layers
        super().__init__(settings, vocabulary, token_counts, copy=True, decoder_layers=layers)
        self.decoder_tag |= settings.decoder_tag
        self.following = nn.Linear(self.width, self.width, bias=False)
        self.span_end = nn.Linear(self.width, self.width, bias=False)
        self.steps = nn.Parameter(torch.randn(2 * TOLD_STEPS, self.width) * 0.5)

    def places(
        self,
        span: Tensor,
        step: Tensor,
        counts: Tensor,
        lengths: Tensor,
        languages: Tensor,
        most: int,
    ) -> Tensor:
        """Return the inputs that need no token. `span` and `step` are [batch, predictions].

        The target's length is unknown, so spans are placed evenly along the source's `lengths`.
        `most` is the largest of the `counts`.
        """
        size = (lengths / counts)[:, None]
        own = self.positions(TAGS + span * size + step, TAGS + lengths)
        spans = torch.arange(1, most + 1, device=span.device)
        ends = self.span_end(self.positions(TAGS + spans * size, TAGS + lengths))
        told = functional.embedding(
            step.clamp(max=TOLD_STEPS - 1) + TOLD_STEPS * (span > 0), self.steps
        )
        ends = ends.gather(1, span[..., None].expand(-1, -1, self.width))
        return self.tagged(own + ends + told, languages)

    def decode(self, path: Trajectory, places: Tensor, contexts: Sequence[Context]) -> Tensor:
        """Return the states of a whole trajectory. Each sees only its own and earlier steps."""
        states = places + self.tokens(path.previous) + self.following(self.tokens(path.following))
        visible = (path.step[:, None, :] <= path.step[..., None]) & path.present[:, None, :]
        step = path.step[..., None]
        for layer, source in zip(self.decoder, contexts, strict=False):
            normed = layer.self_norm(states)
            keys, values, _ = layer.self_attention.context(normed, None)
            window = functional.pad(normed, (0, 0, 2, 0))
            recent = window[:, :-2] * (step > 1), window[:, 1:-1] * (step > 0)
            states = layer.update(
                states, normed, Context(keys, values, visible[:, None]), recent, source
            )
        return self.copied(self.decoder.norm(states), contexts)
