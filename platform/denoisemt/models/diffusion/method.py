"""The diffusion translator: a denoiser, a noise process, an objective and a sampler."""

import math
from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.randomness import Draws
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD, Vocabulary
from denoisemt.models.base import Loss
from denoisemt.models.diffusion.denoiser import Denoiser
from denoisemt.models.diffusion.noise import Noise
from denoisemt.models.diffusion.objective import bound
from denoisemt.models.diffusion.priors import ScoreFunction, fixed_prior, learned_prior
from denoisemt.models.diffusion.sampler import (
    Predictor,
    Watcher,
    sample_by_confidence,
    sample_posterior,
)
from denoisemt.models.diffusion.schedule import SCHEDULES
from denoisemt.models.diffusion.settings import DiffusionDecodeSettings, DiffusionSettings
from denoisemt.models.diffusion.timesteps import TimeSampler
from denoisemt.models.layers.encoder_decoder import OutputLayer
from denoisemt.models.layers.transformer import Context
from denoisemt.models.supervised import Supervised

BACK_TRANSLATION_STEPS = 4


class Diffusion(Supervised):
    Settings = DiffusionSettings
    DecodeSettings = DiffusionDecodeSettings

    network: Denoiser
    settings: DiffusionSettings

    def __init__(
        self, settings: DiffusionSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        super().__init__(settings, vocabulary, token_counts)
        self.network = Denoiser(settings, token_counts)
        learned = settings.noise == "learned"
        self.noise = Noise(
            SCHEDULES[settings.schedule](settings.timesteps),
            partial(learned_prior, self.network.prior_logits)
            if learned
            else fixed_prior(settings.noise, token_counts),
        )
        self.score_function = ScoreFunction(settings.timesteps) if learned else None
        self.times = TimeSampler(
            settings.timesteps, importance=settings.time_sampling == "importance"
        )
        self.fixed = settings.length == "fixed"
        # Of the control tokens, only a fixed-length target's padding may be written.
        self.unwritable = slice(PAD + 1 if self.fixed else PAD, vocabulary.controls)

    @classmethod
    def check(cls, settings: DiffusionSettings, decode: DiffusionDecodeSettings) -> None:
        decode.check(settings)

    def loss(self, batch: Batch) -> Loss:
        settings, network = self.settings, self.network
        source, tags = self.source(batch), batch.tags[:, 1]
        clean = batch.target[:, : self.max_length]
        present = clean != PAD
        lengths = present.sum(1)
        if self.fixed:
            clean = functional.pad(clean, (0, self.max_length - clean.shape[1]), value=PAD)
            present = torch.ones_like(clean, dtype=torch.bool)

        t, weights = self.times.draw(batch.draws)
        noisy, corrupted = self.noise.corrupt(clean, t, batch.draws)
        encoded = network.encode_at(source, t)
        states = network.decode(noisy, present, t, tags, network.read(encoded, source))

        on_bound = settings.objective == "bound"
        scored = (present if on_bound else present & corrupted).nonzero(as_tuple=True)
        rows, states, wanted = scored[0], states[scored], clean[scored]
        if on_bound:
            logits = network.output_layer()(states, tags[rows])
            with torch.autocast(source.device.type, enabled=False):
                arguments = logits, wanted, noisy[scored], t[rows], settings.auxiliary_weight
                losses = bound(self.noise, *arguments)
        else:
            losses = network.cross_entropy(states, tags[rows], wanted, settings.label_smoothing)
        sentences = losses.new_zeros(len(t)).index_add(0, rows, losses)

        tallies = self.times.tally(t, sentences)
        if self.score_function:
            sizes = present.sum(1)
            log_chances = (self.noise.log_chance(clean, noisy, t) * present).sum(1)
            tallies |= self.score_function.tally(sentences, sizes, t)
            sentences = sentences + self.score_function(sentences, log_chances, sizes, t)
        total = (sentences * weights.float()).sum()
        terms: dict[str, Tensor] = {settings.objective: total}
        if not self.fixed:
            terms["length_loss"] = functional.cross_entropy(
                network.length_logits(encoded, source), lengths - 1, reduction="sum"
            )
            total = total + settings.length_weight * terms["length_loss"]
        return Loss(total, lengths.sum(), terms, tallies)

    def observe(self, tallies: Mapping[str, Tensor]) -> None:
        if self.times.importance:
            self.times.observe(tallies["squares"], tallies["counts"])
        if self.score_function:
            self.score_function.observe(tallies["baseline"])

    def quick_decoding(self) -> DiffusionDecodeSettings:
        return DiffusionDecodeSettings(
            "posterior" if self.settings.objective == "bound" else "confidence",
            min(BACK_TRANSLATION_STEPS, self.settings.timesteps),
            lengths=1,
        )

    def translate(self, batch: Batch, decode: DiffusionDecodeSettings) -> Tensor:
        tokens, best = self._sample(batch, decode, lambda _: None)
        return tokens[best]

    def trace(self, batch: Batch, decode: DiffusionDecodeSettings) -> Tensor:
        frames: list[Tensor] = []
        tokens, best = self._sample(batch, decode, frames.append)
        return torch.stack([*frames, tokens], dim=1)[best]

    def _sample(
        self, batch: Batch, decode: DiffusionDecodeSettings, watch: Watcher
    ) -> tuple[Tensor, Tensor]:
        """A row of tokens for each length of each sentence, and each sentence's best row."""
        source, network = self.source(batch), self.network
        encoded = None if self.settings.time_embedding == "both" else network.encode(source)
        count = decode.candidates(self.settings)
        if encoded is None or self.fixed:
            lengths = torch.full_like(batch.draws.keys, self.max_length)
            log_chances = torch.zeros_like(lengths, dtype=torch.float32)
        else:
            likeliest = network.length_logits(encoded, source).log_softmax(1).topk(count)
            log_chances, lengths = likeliest.values.flatten(), likeliest.indices.flatten() + 1

        sentences = torch.arange(len(source), device=source.device)
        rows = sentences.repeat_interleave(count)
        present = torch.arange(int(lengths.max()), device=source.device) < lengths[:, None]
        once = [] if encoded is None else network.read(encoded, source)
        output = network.output_layer(None if decode.sampler == "posterior" else source[:, 1])
        predict = self._predictor(source[rows], [each.rows(rows) for each in once], present, output)
        draws = Draws(batch.draws.keys[rows] + lengths)
        steps = decode.steps or self.settings.timesteps
        arguments = predict, self.noise, present, draws, steps, decode.temperature, watch
        if decode.sampler == "posterior":
            return sample_posterior(*arguments), sentences
        tokens, sums = sample_by_confidence(*arguments, output.tokens, decode.pace, decode.apart)
        # The length's own chance counts as in the loss; without it, short answers win too often.
        scores = (sums + self.settings.length_weight * log_chances) / lengths
        return tokens, sentences * count + scores.view(-1, count).argmax(1)

    def _predictor(
        self, source: Tensor, once: list[Context], present: Tensor, output: OutputLayer
    ) -> Predictor:
        network, tags = self.network, source[:, 1]

        def predict(noisy: Tensor, t: Tensor, wanted: Tensor) -> Tensor:
            contexts = once or network.read(network.encode_at(source, t), source)
            places = wanted.nonzero(as_tuple=True)
            states = network.decode(noisy, present, t, tags, contexts)[places]
            logits = output(states, tags[places[0]])
            logits[:, self.unwritable] = -math.inf
            return logits

        return predict
