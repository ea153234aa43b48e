"""The diffusion translator: a denoiser, a noise process, an objective and a sampler."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.corpus.batch import Batch
from denoisemt.errors import InputError
from denoisemt.methods.base import Learner, Loss, Method, OptimizerFactory
from denoisemt.methods.diffusion.denoiser import Denoiser
from denoisemt.methods.diffusion.noise import PRIORS, Noise
from denoisemt.methods.diffusion.objective import Bound, CorruptedCrossEntropy
from denoisemt.methods.diffusion.sampler import Predictor, sample_by_confidence, sample_posterior
from denoisemt.methods.diffusion.schedule import SCHEDULES
from denoisemt.methods.diffusion.settings import DiffusionDecodeSettings, DiffusionSettings
from denoisemt.methods.diffusion.timesteps import TimeSampler
from denoisemt.randomness import Draws
from denoisemt.text.vocabulary import PAD, Vocabulary

if TYPE_CHECKING:
    from denoisemt.corpus.settings import DataSettings


class Diffusion(Method):
    Settings = DiffusionSettings
    DecodeSettings = DiffusionDecodeSettings

    network: Denoiser

    def __init__(
        self, settings: DiffusionSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        super().__init__(settings, vocabulary, token_counts)
        self.settings = settings
        self.max_length = settings.max_length
        self.network = Denoiser(settings, vocabulary.size)
        self.noise = Noise(
            SCHEDULES[settings.schedule](settings.timesteps),
            PRIORS[settings.noise](vocabulary.size),
        )
        self.times = TimeSampler(
            settings.timesteps, importance=settings.time_sampling == "importance"
        )
        self.objective = (
            Bound(self.noise, settings.auxiliary_weight)
            if settings.objective == "bound"
            else CorruptedCrossEntropy(self.noise, settings.label_smoothing)
        )
        self.fixed = settings.length == "fixed"
        # Of the control tokens, only a fixed-length target's padding may be written.
        self.unwritable = slice(PAD + 1 if self.fixed else PAD, vocabulary.controls)

    @classmethod
    def check(cls, settings: DiffusionSettings, decode: DiffusionDecodeSettings) -> None:
        decode.check(settings)

    @classmethod
    def check_data(cls, data: "DataSettings") -> None:
        if data.monolingual:
            raise InputError("diffusion learns from pairs; data.monolingual needs unsupervised")
        if not data.trained_pairs:
            raise InputError("no entry of data.parallel has train files")

    def learners(self, optimizer: OptimizerFactory) -> list[Learner]:
        return [Learner("train", self, optimizer(self.parameters()))]

    def forward(self, batch: Batch) -> Loss:
        source = self._source(batch)
        clean = batch.target[:, : self.max_length]
        present = clean != PAD
        lengths = present.sum(1)
        if self.fixed:
            clean = functional.pad(clean, (0, self.max_length - clean.shape[1]), value=PAD)
            present = torch.ones_like(clean, dtype=torch.bool)

        t, weights = self.times.draw(batch.draws)
        noisy, corrupted = self.noise.corrupt(clean, t, batch.draws)
        encoded = self.network.encode(source, t)
        states = self.network.decode(noisy, present, t, self.network.read(encoded, source))

        scored = self.objective.scored(present, corrupted).nonzero(as_tuple=True)
        rows = scored[0]
        logits = self.network.logits(states[scored])
        with torch.autocast(source.device.type, enabled=False):
            losses = self.objective(logits, clean[scored], noisy[scored], t[rows])
        sentences = losses.new_zeros(len(t)).index_add(0, rows, losses)
        total = (sentences * weights.float()).sum()
        terms: dict[str, Tensor] = {self.settings.objective: total}
        if not self.fixed:
            terms["length_loss"] = functional.cross_entropy(
                self.network.length_logits(encoded, source), lengths - 1, reduction="sum"
            )
            total = total + self.settings.length_weight * terms["length_loss"]
        return Loss(total, lengths.sum(), terms, self.times.tally(t, sentences))

    def observe(self, tallies: Mapping[str, Tensor]) -> None:
        if tallies:
            self.times.observe(**tallies)

    def translate(self, batch: Batch, decode: DiffusionDecodeSettings) -> Tensor:
        source = self._source(batch)
        encoded = None
        if self.settings.time_embedding != "both":
            encoded = self.network.encode(source, None)
        if encoded is None or self.fixed:
            lengths = torch.full_like(batch.draws.keys, self.max_length)
        else:
            likeliest = self.network.length_logits(encoded, source).topk(decode.lengths)
            lengths = likeliest.indices.flatten() + 1

        # From here on, each row is one length of one sentence.
        rows = torch.arange(len(source), device=source.device).repeat_interleave(decode.lengths)
        present = torch.arange(int(lengths.max()), device=source.device) < lengths[:, None]
        predict = self._predictor(source[rows], None if encoded is None else encoded[rows], present)
        draws = Draws(batch.draws.keys[rows] + lengths)
        arguments = predict, self.noise, present, draws, decode.steps, decode.temperature
        if decode.sampler == "posterior":
            return sample_posterior(*arguments).masked_fill(~present, PAD)
        tokens, confidence = sample_by_confidence(*arguments)
        best = confidence.view(-1, decode.lengths).argmax(1)
        sentences = torch.arange(len(source), device=source.device)
        return tokens[sentences * decode.lengths + best]

    def _source(self, batch: Batch) -> Tensor:
        return torch.cat([batch.tags, batch.source[:, : self.max_length]], dim=1)

    def _predictor(self, source: Tensor, encoded: Tensor | None, present: Tensor) -> Predictor:
        network = self.network
        once = None if encoded is None else network.read(encoded, source)

        def predict(noisy: Tensor, t: Tensor, wanted: Tensor) -> Tensor:
            contexts = once or network.read(network.encode(source, t), source)
            logits = network.logits(network.decode(noisy, present, t, contexts)[wanted])
            logits[:, self.unwritable] = -math.inf
            return logits

        return predict
