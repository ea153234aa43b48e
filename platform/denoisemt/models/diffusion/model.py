"""The diffusion model, which combines a denoiser, a noise process, an objective and a sampler."""

from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.randomness import Draws
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD, Vocabulary
from denoisemt.models.base import Encoded, Loss, Model
from denoisemt.models.diffusion.denoiser import Denoiser
from denoisemt.models.diffusion.noise import Noise
from denoisemt.models.diffusion.objective import bound
from denoisemt.models.diffusion.priors import ScoreFunction, fixed_prior, learned_prior
from denoisemt.models.diffusion.sampler import (
    DraftCallback,
    Predictor,
    sample_by_confidence,
    sample_posterior,
)
from denoisemt.models.diffusion.schedule import SCHEDULES
from denoisemt.models.diffusion.settings import DiffusionDecodeSettings, DiffusionSettings
from denoisemt.models.diffusion.timesteps import TimeSampler
from denoisemt.models.layers.encoder_decoder import OutputLayer
from denoisemt.models.layers.transformer import Context

BACK_TRANSLATION_STEPS = 4


class Diffusion(Model):
    Settings = DiffusionSettings
    DecodeSettings = DiffusionDecodeSettings
    optimizer = "muon"
    tunable = (*Model.tunable, "auxiliary_weight", "length_weight", "time_sampling")

    network: Denoiser
    settings: DiffusionSettings

    def __init__(
        self, settings: DiffusionSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        super().__init__(settings, vocabulary, token_counts)
        self.network = Denoiser(settings, vocabulary, token_counts)
        learned = settings.noise == "learned"
        self.noise = Noise(
            SCHEDULES[settings.schedule](settings.timesteps),
            partial(learned_prior, self.network.prior_logits)
            if learned
            else fixed_prior(settings.noise, token_counts, vocabulary.mask),
        )
        self.score_function = ScoreFunction(settings.timesteps) if learned else None
        self.times = TimeSampler(
            settings.timesteps, importance=settings.time_sampling == "importance"
        )
        self.fixed_length = settings.length == "fixed"

    @classmethod
    def check(cls, settings: DiffusionSettings, decode: DiffusionDecodeSettings) -> None:
        decode.check(settings)

    def encode(self, batch: Batch) -> Encoded:
        if self.settings.time_embedding != "both":
            return self.network.encode(batch)
        # The batch's keys decide t, so `loss` draws the same one.
        return self.network.encode_at(batch, self.times.draw(batch.draws)[0])

    def loss(self, batch: Batch, source: Encoded) -> Loss:
        settings, network = self.settings, self.network
        clean, languages = batch.target, batch.languages[:, 1]
        present = clean != PAD
        lengths = present.sum(1)
        if self.fixed_length:
            clean = functional.pad(clean, (0, settings.max_length - clean.shape[1]), value=PAD)
            present = torch.ones_like(clean, dtype=torch.bool)

        t, weights = self.times.draw(batch.draws)
        noisy, corrupted = self.noise.corrupt(clean, t, batch.draws)
        states = network.decode(noisy, present, t, languages, network.decoder.contexts(source))

        on_bound = settings.objective == "bound"
        scored = (present if on_bound else present & corrupted).nonzero(as_tuple=True)
        rows, states, labels = scored[0], states[scored], clean[scored]
        if on_bound:
            logits = network.output_layer()(states, languages[rows])
            with torch.autocast(clean.device.type, enabled=False):
                arguments = logits, labels, noisy[scored], t[rows], settings.auxiliary_weight
                losses = bound(self.noise, *arguments)
        else:
            losses = network.cross_entropy(states, languages[rows], labels)
        sentences = losses.new_zeros(len(t)).index_add(0, rows, losses)

        statistics = self.times.statistics(t, sentences)
        if self.score_function:
            sizes = present.sum(1)
            log_probabilities = (self.noise.log_probability(clean, noisy, t) * present).sum(1)
            statistics |= self.score_function.statistics(sentences, sizes, t)
            sentences = sentences + self.score_function(sentences, log_probabilities, sizes, t)
        total = sentences * weights.float()
        terms: dict[str, Tensor] = {settings.objective: total}
        if not self.fixed_length:
            terms["length_loss"] = functional.cross_entropy(
                network.length_logits(source), lengths - 1, reduction="none"
            )
            total = total + settings.length_weight * terms["length_loss"]
        return Loss(total, lengths.sum(), terms, statistics)

    def after_step(self, statistics: Mapping[str, Tensor]) -> None:
        if self.times.importance:
            self.times.update(statistics["squares"], statistics["counts"])
        if self.score_function:
            self.score_function.update(statistics["baseline"])

    def fast_decoding(self) -> DiffusionDecodeSettings:
        return DiffusionDecodeSettings(
            "posterior" if self.settings.objective == "bound" else "confidence",
            min(BACK_TRANSLATION_STEPS, self.settings.timesteps),
            lengths=1,
        )

    def translate(self, batch: Batch, decode: DiffusionDecodeSettings) -> Tensor:
        tokens, best = self._sample(batch, decode, lambda _: None)
        return tokens[best]

    def drafts(self, batch: Batch, decode: DiffusionDecodeSettings) -> Tensor:
        drafts: list[Tensor] = []
        tokens, best = self._sample(batch, decode, drafts.append)
        return torch.stack([*drafts, tokens], dim=1)[best]

    def _sample(
        self, batch: Batch, decode: DiffusionDecodeSettings, on_draft: DraftCallback
    ) -> tuple[Tensor, Tensor]:
        """Return a row of tokens for each candidate length, and each sentence's best row."""
        network, device = self.network, batch.source.device
        source = None if self.settings.time_embedding == "both" else network.encode(batch)
        count = decode.candidates(self.settings)
        if source is None or self.fixed_length:
            lengths = torch.full_like(batch.draws.keys, self.settings.max_length)
            length_scores = torch.zeros_like(lengths, dtype=torch.float32)
        else:
            likeliest = network.length_logits(source).log_softmax(1).topk(count)
            length_scores, lengths = likeliest.values.flatten(), likeliest.indices.flatten() + 1

        sentences = torch.arange(len(batch), device=device)
        rows = sentences.repeat_interleave(count)
        present = torch.arange(int(lengths.max()), device=device) < lengths[:, None]
        contexts = [each.rows(rows) for each in network.decoder.contexts(source)] if source else []
        posterior = decode.sampler == "posterior"
        forbidden = network.is_control.clone()
        forbidden[PAD] = not self.fixed_length  # Only a fixed-length target holds padding.
        output = network.output_layer(None if posterior else batch.languages[:, 1])
        predict = self._predictor(batch.rows(rows), contexts, present, output.without(forbidden))
        draws = Draws(batch.draws.keys[rows] + lengths)
        steps = decode.steps or self.settings.timesteps
        arguments = predict, self.noise, present, draws, steps, decode.temperature, on_draft
        if posterior:
            return sample_posterior(*arguments), sentences
        tokens, sums = sample_by_confidence(*arguments, output.tokens, decode.pace, decode.apart)
        # The length's log-probability counts as in the loss, or short candidates win too often.
        scores = (sums + self.settings.length_weight * length_scores) / lengths
        return tokens, sentences * count + scores.view(-1, count).argmax(1)

    def _predictor(
        self, batch: Batch, contexts: list[Context], present: Tensor, output: OutputLayer
    ) -> Predictor:
        """Return the function that predicts ŷ_0. Without `contexts` it encodes at every step."""
        network, languages = self.network, batch.languages[:, 1]

        def predict(noisy: Tensor, t: Tensor, wanted: Tensor) -> Tensor:
            source = contexts or network.decoder.contexts(network.encode_at(batch, t))
            positions = wanted.nonzero(as_tuple=True)
            states = network.decode(noisy, present, t, languages, source)[positions]
            return output(states, languages[positions[0]])

        return predict
