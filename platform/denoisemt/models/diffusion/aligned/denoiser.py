"""The network that lays a canvas over the source, and predicts each place from all the others."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisemt.base.devices import to_device
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.models.base import Encoded
from denoisemt.models.diffusion.aligned.neighbours import GAP_KINDS, NEIGHBOURS, neighbours
from denoisemt.models.diffusion.settings import AlignedSettings
from denoisemt.models.layers.copying import CopyAttention
from denoisemt.models.layers.encoder_decoder import TAGS, EncoderDecoder
from denoisemt.models.layers.positions import RelativePositions, sinusoid
from denoisemt.models.layers.transformer import Context, FeedForward, Stack


class Canvas(NamedTuple):
    """What the source alone says about each place. It is computed once for all steps."""

    states: Tensor  # [batch, places, width]
    present: Tensor  # [batch, places]
    beneath: Tensor  # [batch, places, width]: the output embedding of the place's source token
    source: Context  # for the copying head

    def rows(self, rows: Tensor) -> "Canvas":
        states, present, beneath, source = self
        return Canvas(states[rows], present[rows], beneath[rows], source.rows(rows))


class Prediction(NamedTuple):
    """ŷ_0 in two factors: whether a place holds a token, and which one."""

    writes: Tensor  # [batch, places]: the log odds of a token against a blank
    states: Tensor  # [batch, places, width], for the output layer


class Head(nn.Module):
    """It decides on the blank, and can copy the source token beneath the place."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gates = nn.Parameter(torch.zeros(2 * width))  # Muon does not suit two rows.
        self.bias = nn.Parameter(torch.tensor([0.0, -1.0]))

    def forward(self, normed: Tensor, states: Tensor, beneath: Tensor) -> Prediction:
        root = normed.shape[2] ** 0.5
        gates = functional.linear(normed, self.gates.view(2, -1) * (2 / root), self.bias)
        copied = states.addcmul(gates[..., 1:].sigmoid() * root, beneath)
        return Prediction(gates[..., 0].float(), copied)


class CanvasDenoiser(EncoderDecoder):
    """Most layers run once, on the source's tokens. Only the `decoder` runs at every step."""

    settings: AlignedSettings

    def __init__(
        self, settings: AlignedSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        super().__init__(settings, vocabulary, token_counts)
        width, last = self.width, settings.decoder_layers or settings.layers
        rest = 2 * settings.layers - last
        # The encoder need not know the target's language, but reordering for it takes layers too.
        self.encoder = Stack(settings, rest // 2, cross=False)
        self.transfer = Stack(settings, rest - rest // 2, cross=False)
        self.decoder = Stack(settings, last, cross=False)

        self.spread = nn.Linear(width, 2 * width)  # to a token's even and odd places
        self.place_positions = RelativePositions(width)
        self.feedforward = FeedForward(width, 2 * width)
        self.draft_norm, self.draft_head = nn.LayerNorm(width), Head(width)

        # These tables are flat so that weight decay leaves them alone.
        self.gap_scales = nn.Parameter(torch.ones(GAP_KINDS * width))
        self.gap_shifts = nn.Parameter(torch.zeros(GAP_KINDS * width))
        self.context = nn.Linear(NEIGHBOURS * width, width, bias=False)
        self.key_norm = nn.LayerNorm(width)
        self.copy, self.head = CopyAttention(width), Head(width)
        if settings.time_embedding != "none":
            self.time = nn.Linear(width, width)

    def embed(self, tokens: Tensor, lengths: Tensor, start: int = 0) -> Tensor:
        return _autocast(super().embed(tokens, lengths, start))

    def canvas(self, batch: Batch, source: Encoded, shares: Tensor) -> Canvas:
        """Give each source token, and each tag before them, its sentence's share of places.

        `shares` is on the host.
        """
        sizes = shares * (TAGS + self.source_lengths(batch))
        places = torch.arange(int(sizes.max()), device=batch.source.device)
        shares, sizes = to_device(torch.stack([shares, sizes]), places.device)
        tag = _autocast(self.tokens(self.tags[batch.languages[:, 1], None]))
        states = self.transfer(source.states + tag, source.present)
        token = (places // shares[:, None]).clamp(max=states.shape[1] - 1)
        rank = places % shares[:, None]

        spread = self.spread(states).unflatten(2, (2, -1)) + states[:, :, None]
        positions = self.place_positions(places, sizes) + sinusoid(places, self.width, 10.0)[rank]
        laid = take(spread.flatten(1, 2), 2 * token + rank % 2).add(_autocast(positions), alpha=0.5)
        embedded = _autocast(functional.embedding(self.source_tokens(batch), self.output_weight))
        return Canvas(
            laid + self.feedforward(laid),
            places < sizes[:, None],
            take(embedded, token),
            self.copy.context(Encoded(states, source.present), embedded),
        )

    def draft(self, canvas: Canvas) -> Prediction:
        """Predict every place from the source alone. This gives the alignment and the length."""
        normed = self.draft_norm(canvas.states)
        prediction: Prediction = self.draft_head(normed, normed, canvas.beneath)
        return prediction

    def denoise(
        self, canvas: Canvas, noisy: Tensor, t: Tensor, at: Tensor | None = None
    ) -> Prediction:
        """Predict the places `at`, or all of them, each from the rest of y_t.

        Keys and values come from the input in every layer, so that no place can learn its own
        token through another (Kasai et al. 2020). Every place is therefore a training target.
        """

        def chosen(values: Tensor) -> Tensor:
            return values if at is None else take(values, at)

        embedded = _autocast(self.tokens(functional.pad(noisy, (0, 1))))
        near, gaps = map(chosen, neighbours(noisy, canvas.present, self.mask))
        kinds = embedded.new_zeros(*gaps.shape[:2], GAP_KINDS).scatter_(2, gaps, 1)
        scales = kinds @ torch.block_diag(*self.gap_scales.view(NEIGHBOURS, -1, self.width))
        states = chosen(canvas.states) + kinds @ self.gap_shifts.view(GAP_KINDS, -1)
        states = states + self.context(take(embedded, near).flatten(2) * scales)
        if self.settings.time_embedding != "none":
            states = states + self.time(sinusoid(t, self.width))[:, None]

        keyed = self.key_norm(canvas.states + embedded[:, :-1])
        window = functional.pad(keyed * canvas.present[..., None], (0, 0, 1, 1))
        beside = chosen(window[:, :-2]), chosen(window[:, 2:])
        places = torch.arange(noisy.shape[1], device=noisy.device)
        others = canvas.present[:, None] & ((places if at is None else at)[..., None] != places)
        for layer in self.decoder:
            own = layer.self_attention.context(keyed, None)._replace(present=others[:, None])
            states = layer.update(states, layer.self_norm(states), own, beside, None)
        normed = self.decoder.norm(states)
        copied = self.copy(normed, canvas.source)
        prediction: Prediction = self.head(normed, copied, chosen(canvas.beneath))
        return prediction


def take(values: Tensor, places: Tensor) -> Tensor:
    """Index each sentence of [batch, length, size] by its own places. It is faster than gather."""
    starts = torch.arange(len(places), device=places.device) * values.shape[1]
    flat = (places.flatten(1) + starts[:, None]).flatten()
    return values.flatten(0, 1).index_select(0, flat).view(*places.shape, -1)


def _autocast(values: Tensor) -> Tensor:
    """Keep the residual stream in autocast's type on a CPU, where conversions are slow."""
    return values.bfloat16() if values.is_cpu and torch.is_autocast_enabled("cpu") else values
