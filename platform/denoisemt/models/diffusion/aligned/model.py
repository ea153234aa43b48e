"""The model for `method.length=aligned`. Its y_0 is a target with blanks between its tokens."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.devices import to_device
from denoisemt.base.randomness import Draws
from denoisemt.base.registry import register
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD, Vocabulary
from denoisemt.models.base import IMPOSSIBLE, Candidates, Encoded, Loss, Model
from denoisemt.models.diffusion.aligned.alignment import align
from denoisemt.models.diffusion.aligned.denoiser import Canvas, CanvasDenoiser, take
from denoisemt.models.diffusion.aligned.guessing import CanvasGuesser
from denoisemt.models.diffusion.noise import Noise
from denoisemt.models.diffusion.sampler import DraftCallback, sample_by_confidence, sample_posterior
from denoisemt.models.diffusion.settings import (
    BACK_TRANSLATION_STEPS,
    AlignedSettings,
    DiffusionDecodeSettings,
)
from denoisemt.models.layers.encoder_decoder import TAGS
from denoisemt.models.layers.packing import packed
from denoisemt.models.layers.sampled_softmax import SampledSoftmax, inclusion_probabilities

ROOM, LEAST_SHARE = 1.5, 2  # the places for each token of a typical target; for a source token
DRAFT_WEIGHT = 0.5


@register("diffusion")
class AlignedDiffusion(Model):
    """The draft's loss sums over all alignments. The denoiser learns from their median."""

    Settings = AlignedSettings
    DecodeSettings = DiffusionDecodeSettings
    optimizer = "muon"

    network: CanvasDenoiser
    settings: AlignedSettings
    step: Tensor  # It seeds the sampled softmax, which must be the same on every worker.

    def __init__(
        self, settings: AlignedSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        super().__init__(settings, vocabulary, token_counts)
        self.network = CanvasDenoiser(settings, vocabulary, token_counts)
        self.noise = Noise.registry[settings.noise](settings, vocabulary, token_counts)
        counts = token_counts.clamp(min=1) * (self.network.known & ~self._controls())
        size = settings.softmax_sample or vocabulary.size
        self.inclusion = torch.stack([inclusion_probabilities(each, size) for each in counts])
        self.register_buffer("step", torch.zeros(1, dtype=torch.long))

    @classmethod
    def check(cls, settings: AlignedSettings, decode: DiffusionDecodeSettings) -> None:
        decode.check(settings)

    def start_from_vectors(self, vectors: Tensor) -> None:
        self.network.start_from_vectors(vectors, self.token_counts)

    def after_step(self, statistics: Mapping[str, Tensor]) -> None:
        self.step += 1

    def encode(self, batch: Batch) -> Encoded:
        return self.network.encode(batch)

    def loss(self, batch: Batch, source: Encoded) -> Loss:
        batch, smoothing = _with_a_column(batch), self.settings.label_smoothing
        canvas, softmax = self._canvas(batch, source), self._softmax(batch)
        clean, places, drafted = self._align(batch, canvas, softmax, smoothing)
        t = (batch.draws.fork("time").uniform(1)[:, 0] * self.settings.timesteps).long() + 1
        noisy, _ = self.noise.corrupt(clean, t, batch.draws)
        odds, states = self.network.denoise(canvas, noisy, t)
        tokens = softmax(take(states, places), smoothing).diagonal(dim1=1, dim2=2)
        blanks = functional.logsigmoid(torch.where(clean == PAD, -odds, odds)) * canvas.present
        real = batch.target != PAD
        terms = {"cross_entropy": -(tokens * real).sum(1) - blanks.sum(1), "draft_loss": -drafted}
        return Loss(terms["cross_entropy"] + DRAFT_WEIGHT * terms["draft_loss"], real.sum(), terms)

    def log_probabilities(self, batch: Batch) -> Tensor:
        """Each token is predicted from all the others. The sentence's end stands for its blanks."""
        length, batch = batch.target.shape[1], _with_a_column(batch)
        canvas, softmax = self._canvas(batch, self.encode(batch)), self._softmax(batch)
        clean, places, _ = self._align(batch, canvas, softmax, 0)
        odds, states = self.network.denoise(canvas, clean, torch.ones_like(batch.draws.keys))
        found = softmax(take(states, places), 0).diagonal(dim1=1, dim2=2)
        found = found + functional.logsigmoid(odds.gather(1, places))
        known, real = self.network.known[batch.languages[:, 1:], batch.target], batch.target != PAD
        found = functional.pad(found.masked_fill(~known, IMPOSSIBLE) * real, (0, 1))
        blanks = (functional.logsigmoid(-odds) * (canvas.present & (clean == PAD))).sum(1, True)
        return found.scatter(1, real.sum(1, True), blanks).clamp(min=IMPOSSIBLE)[:, : length + 1]

    def limits(self, batch: Batch) -> Tensor:
        places = self._shares(batch) * (self.network.source_lengths(batch) + TAGS)
        return to_device(places.clamp(max=self.settings.max_length), batch.source.device)

    def fast_decoding(self) -> DiffusionDecodeSettings:
        return DiffusionDecodeSettings(steps=min(BACK_TRANSLATION_STEPS, self.settings.timesteps))

    def translate(self, batch: Batch, decode: DiffusionDecodeSettings) -> Tensor:
        canvas = self._canvas(batch, self.encode(batch))
        return packed(self._sample(batch, canvas, decode)[0][:, -1], self.settings.max_length)

    def drafts(self, batch: Batch, decode: DiffusionDecodeSettings) -> Tensor:
        canvas = self._canvas(batch, self.encode(batch))
        canvases, _ = self._sample(batch, canvas, decode, with_drafts=True)
        return packed(canvases, self.settings.max_length)

    def candidates(self, batch: Batch, decode: DiffusionDecodeSettings, count: int) -> Candidates:
        """Each alternative has the runner-up at one of the places where the choice was closest."""
        if decode.sampler == "posterior" or decode.temperature:
            return super().candidates(batch, decode, count)
        canvas = self._canvas(batch, self.encode(batch))
        tokens, scores = self._sample(batch, canvas, decode)
        if count > 1:
            others, costs = self._guesser(batch, canvas, None, 0).runners_up(
                tokens[:, 0], count - 1
            )
            scores = torch.cat([scores, scores - costs / (tokens != PAD).sum(2)], dim=1)
            tokens = torch.cat([tokens, others], dim=1)
        return Candidates(packed(tokens, self.settings.max_length), scores)

    def rewrite(self, batch: Batch, free: Tensor, decode: DiffusionDecodeSettings) -> Tensor:
        canvas = self._canvas(batch, self.encode(batch))
        marked = replace(batch, target=batch.target.masked_fill(free, self.vocabulary.mask))
        clean, places, _ = self._align(marked, canvas, self._softmax(marked), 0)
        held = clean.masked_fill(clean == self.vocabulary.mask, -1)
        guess, steps = self._guesser(batch, canvas, None, 0), decode.steps or self.noise.timesteps
        arguments = guess, self.noise, canvas.present, batch.draws, steps, lambda _: None
        tokens, _ = sample_by_confidence(*arguments, decode.pace, decode.apart, held)
        return tokens.gather(1, places) * (batch.target != PAD)

    def _sample(
        self,
        batch: Batch,
        canvas: Canvas,
        decode: DiffusionDecodeSettings,
        *,
        with_drafts: bool = False,
    ) -> tuple[Tensor, Tensor]:
        """Return the best candidate's [batch, drafts, places] tokens, and its [batch, 1] score.

        The candidates aim for the draft's expected length, then for one more, one less, and so on.
        """
        count, sentences = decode.lengths or 1, torch.arange(len(batch), device=batch.source.device)
        expected = (self.network.draft(canvas).writes.sigmoid() * canvas.present).sum(1)
        rows = sentences.repeat_interleave(count)
        numbers = torch.arange(len(rows), device=rows.device) % count
        changes = torch.where(numbers % 2 == 1, numbers + 1, -numbers) // 2
        lengths = (expected[rows].round().long() + changes).clamp(min=1)
        canvas, draws = canvas.rows(rows), Draws(batch.draws.keys[rows] + changes)
        guess = self._guesser(batch, canvas, lengths, decode.temperature)
        guess = replace(guess, languages=guess.languages[rows])

        drafts: list[Tensor] = []
        on_draft: DraftCallback = drafts.append if with_drafts else lambda _: None
        steps = decode.steps or self.noise.timesteps
        arguments = self.noise, canvas.present, draws, steps, on_draft
        if decode.sampler == "posterior":  # It has one candidate, so there is nothing to rank.
            tokens, sums = sample_posterior(guess.believe, *arguments), torch.zeros_like(expected)
        else:
            tokens, sums = sample_by_confidence(guess, *arguments, decode.pace, decode.apart)
        scores, best = (sums / (tokens != PAD).sum(1).clamp(min=1)).view(-1, count).max(1)
        return torch.stack([*drafts, tokens], dim=1)[sentences * count + best], scores[:, None]

    def _align(
        self, batch: Batch, canvas: Canvas, softmax: SampledSoftmax, smoothing: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return y_0, the place of each target token, and the draft's log-likelihood."""
        odds, states = self.network.draft(canvas)
        # Start from a blank canvas. A token gains this much where it replaces a blank.
        gains = (softmax(states, smoothing) + odds[..., None]).mT
        blank = (functional.logsigmoid(-odds) * canvas.present).sum(1)
        log_total, posterior, places = align(gains, (batch.target != PAD).sum(1), canvas.present)
        expected = (posterior * gains).sum((1, 2))  # It has the gradient of `log_total`.
        clean = torch.zeros_like(odds, dtype=torch.long).scatter_add(1, places, batch.target)
        return clean, places, blank + log_total + expected - expected.detach()

    def _shares(self, batch: Batch) -> Tensor:
        """Return the places for each source token. A given target always fits."""
        batch, sources = batch.host, self.network.source_lengths(batch)
        typical = self.lengths.ratios[batch.languages[:, 0], batch.languages[:, 1], 0]
        places = (ROOM * typical * sources).maximum((batch.target != PAD).sum(1))
        return (places / (sources + TAGS)).ceil().long().clamp(min=LEAST_SHARE)

    def _canvas(self, batch: Batch, source: Encoded) -> Canvas:
        return self.network.canvas(batch, source, self._shares(batch))

    def _softmax(self, batch: Batch) -> SampledSoftmax:
        inclusion = self.inclusion if self.training else self.inclusion.sign()
        return SampledSoftmax(self.network, batch, inclusion, Draws(self.step).fork("softmax"))

    def _guesser(
        self, batch: Batch, canvas: Canvas, lengths: Tensor | None, temperature: float
    ) -> CanvasGuesser:
        languages = batch.languages[:, 1]
        output = self.network.output_layer(batch.host.languages[:, 1]).without(self._controls())
        return CanvasGuesser(self.network, canvas, output, languages, lengths, temperature)

    def _controls(self) -> Tensor:
        """Mark the tokens that the output layer never writes. A blank is decided before it."""
        controls = self.network.is_control.clone()
        controls[PAD] = True
        return controls


def _with_a_column(batch: Batch) -> Batch:
    """A batch of empty targets has no column."""
    if batch.target.shape[1]:
        return batch
    return replace(batch, target=functional.pad(batch.target, (0, 1)))
