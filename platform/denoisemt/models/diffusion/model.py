"""Multinomial diffusion over a predicted or a fixed length, which is the paper's model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.devices import to_device
from denoisemt.base.randomness import Draws
from denoisemt.base.registry import register
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD, Vocabulary
from denoisemt.models.base import IMPOSSIBLE, Candidates, Encoded, Loss, Model
from denoisemt.models.diffusion.denoiser import Denoiser
from denoisemt.models.diffusion.noise import Noise
from denoisemt.models.diffusion.objective import bound
from denoisemt.models.diffusion.priors import ScoreFunction, learned_prior
from denoisemt.models.diffusion.sampler import (
    DraftCallback,
    Predictor,
    believer,
    guesser,
    sample_by_confidence,
    sample_posterior,
    time_of,
)
from denoisemt.models.diffusion.settings import (
    BACK_TRANSLATION_STEPS,
    DiffusionDecodeSettings,
    DiffusionSettings,
)
from denoisemt.models.diffusion.timesteps import TimeSampler
from denoisemt.models.layers.encoder_decoder import OutputLayer, Predictions
from denoisemt.models.layers.packing import Positions, first_places
from denoisemt.models.layers.transformer import Context

SCORING_PASSES = 2


@register("diffusion/unaligned")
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
        self.noise = Noise.registry[settings.noise](settings, vocabulary, token_counts)
        self.score_function = None
        if settings.noise == "learned":
            self.noise.learned = partial(learned_prior, self.network.prior_logits)
            self.score_function = ScoreFunction(settings.timesteps)
        self.times = TimeSampler(
            settings.timesteps, importance=settings.time_sampling == "importance"
        )
        self.fixed_length = settings.length == "fixed"

    @classmethod
    def check(cls, settings: DiffusionSettings, decode: DiffusionDecodeSettings) -> None:
        decode.check(settings)

    def start_from_vectors(self, vectors: Tensor) -> None:
        self.network.start_from_vectors(vectors, self.token_counts)

    def encode(self, batch: Batch) -> Encoded:
        if self.settings.time_embedding != "both":
            return self.network.encode(batch)
        # The batch's keys decide t, so `loss` draws the same one.
        return self.network.encode_at(batch, self.times.draw(batch.draws)[0])

    def loss(self, batch: Batch, source: Encoded) -> Loss:
        settings, network = self.settings, self.network
        languages, lengths = batch.languages[:, 1], (batch.target != PAD).sum(1)
        clean, present = self._canvas(batch.target)

        t, weights = self.times.draw(batch.draws)
        noisy, corrupted = self.noise.corrupt(clean, t, batch.draws)
        states = network.decode(noisy, present, t, languages, network.decoder.contexts(source))

        if settings.on_bound:
            scored = to_device(self._canvas(batch.host.target)[1].nonzero().T, t.device).unbind()
            rows = scored[0]
            logits = network.output_layer()(states[scored], languages[rows])
            with torch.autocast(clean.device.type, enabled=False):
                arguments = logits, clean[scored], noisy[scored], t[rows], settings.auxiliary_weight
                losses = bound(self.noise, *arguments)
            sentences = losses.new_zeros(len(t)).index_add(0, rows, losses)
        else:  # One wait for the device here halves the output layer's work.
            predictions = Predictions(states, clean, (present & corrupted).cpu())
            sentences = network.cross_entropy(batch, predictions, settings.label_smoothing)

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
            "posterior" if self.settings.on_bound else "confidence",
            min(BACK_TRANSLATION_STEPS, self.settings.timesteps),
            lengths=1,
        )

    def limits(self, batch: Batch) -> Tensor:
        limits = super().limits(batch)
        return limits.fill_(self.settings.max_length) if self.fixed_length else limits

    def translate(self, batch: Batch, decode: DiffusionDecodeSettings) -> Tensor:
        tokens, scores = self._sample(batch, decode, lambda _: None)
        return tokens[_best_rows(scores)]

    def drafts(self, batch: Batch, decode: DiffusionDecodeSettings) -> Tensor:
        drafts: list[Tensor] = []
        tokens, scores = self._sample(batch, decode, drafts.append)
        return torch.stack([*drafts, tokens], dim=1)[_best_rows(scores)]

    def candidates(self, batch: Batch, decode: DiffusionDecodeSettings, count: int) -> Candidates:
        if self.fixed_length or decode.sampler == "posterior":
            return super().candidates(batch, decode, count)
        lengths = min(max(count, decode.candidates(self.settings)), self.settings.max_length)
        tokens, scores = self._sample(batch, replace(decode, lengths=lengths), lambda _: None)
        scores, order = scores.sort(dim=1, descending=True, stable=True)
        ranked = tokens.unflatten(0, scores.shape).take_along_dim(order[..., None], 1)
        return Candidates(ranked[:, :count], scores[:, :count])

    def log_probabilities(self, batch: Batch) -> Tensor:
        """Each pass corrupts every other token, and predicts those from the rest."""
        # A fixed-length model may have written padding inside its sentence.
        clean, present = self._canvas(batch.target.gather(1, first_places(batch.target != PAD)))
        source, output = self._fixed_source(batch), self.network.output_layer(batch.languages[:, 1])
        predict = self._predictor(batch, self._contexts(source), present, output)
        columns = torch.searchsorted(output.tokens, clean).clamp(max=len(output.tokens) - 1)
        positions = torch.arange(clean.shape[1] + 1, device=clean.device)
        noise = self.noise.sample(clean.shape[1], batch.draws)
        found = torch.zeros_like(clean, dtype=torch.float32)
        for first in range(SCORING_PASSES):
            noisy = present & (positions[:-1] % SCORING_PASSES == first)
            t, hidden = time_of(noisy, present, self.noise), noisy.nonzero(as_tuple=True)
            logits = predict(torch.where(noisy, noise, clean), t, hidden).float()
            found[noisy] = logits.log_softmax(1).gather(1, columns[noisy][:, None])[:, 0]
        found = torch.where(output.tokens[columns] == clean, found, IMPOSSIBLE)
        found, lengths = functional.pad(found, (0, 1)), (clean != PAD).sum(1, keepdim=True)
        if source and not self.fixed_length:
            ends = self.network.length_logits(source).log_softmax(1).gather(1, lengths - 1)
            found = found.scatter(1, lengths, ends)
        found = found.clamp(min=IMPOSSIBLE) * (positions <= lengths)
        return found[:, : batch.target.shape[1] + 1]

    def rewrite(self, batch: Batch, free: Tensor, decode: DiffusionDecodeSettings) -> Tensor:
        if self.fixed_length or decode.sampler == "posterior":
            return batch.target
        network, present = self.network, batch.target != PAD
        output = network.output_layer(batch.languages[:, 1]).without(self._forbidden())
        contexts = self._contexts(self._fixed_source(batch))
        predict = self._predictor(batch, contexts, present, output)
        steps, held = decode.steps or self.settings.timesteps, batch.target.masked_fill(free, -1)
        arguments = guesser(predict, output.tokens, 0), self.noise, present, batch.draws, steps
        return sample_by_confidence(*arguments, lambda _: None, decode.pace, decode.apart, held)[0]

    def _sample(
        self, batch: Batch, decode: DiffusionDecodeSettings, on_draft: DraftCallback
    ) -> tuple[Tensor, Tensor]:
        """Return a row of tokens for each candidate length, and their [batch, lengths] scores."""
        network, device = self.network, batch.source.device
        source, count = self._fixed_source(batch), decode.candidates(self.settings)
        if source is None or self.fixed_length:
            lengths = torch.full_like(batch.draws.keys, self.settings.max_length)
            length_scores = torch.zeros_like(lengths, dtype=torch.float32)
        else:
            scores = network.length_logits(source).log_softmax(1)
            beyond = torch.arange(scores.shape[1], device=device) >= self.limits(batch)[:, None]
            likeliest = scores.masked_fill(beyond, -torch.inf).topk(count)
            length_scores, lengths = likeliest.values.flatten(), likeliest.indices.flatten() + 1

        rows = torch.arange(len(batch), device=device).repeat_interleave(count)
        present = torch.arange(int(lengths.max()), device=device) < lengths[:, None]
        contexts = [each.rows(rows) for each in self._contexts(source)]
        posterior = decode.sampler == "posterior"
        output = network.output_layer(None if posterior else batch.host.languages[:, 1])
        output = output.without(self._forbidden())
        predict = self._predictor(batch.rows(rows), contexts, present, output)
        draws = Draws(batch.draws.keys[rows] + lengths)
        steps = decode.steps or self.settings.timesteps
        arguments, temperature = (self.noise, present, draws, steps, on_draft), decode.temperature
        if posterior:  # It has one candidate, so there is nothing to rank.
            tokens = sample_posterior(believer(predict, temperature), *arguments)
            return tokens, length_scores[:, None]
        guess = guesser(predict, output.tokens, temperature)
        tokens, sums = sample_by_confidence(guess, *arguments, decode.pace, decode.apart)
        # The length's log-probability counts as in the loss, or short candidates win too often.
        scores = (sums + self.settings.length_weight * length_scores) / lengths
        return tokens, scores.view(-1, count)

    def _canvas(self, target: Tensor) -> tuple[Tensor, Tensor]:
        """Return y_0, and a mask of its positions. With a fixed length, padding is part of it."""
        if not self.fixed_length:
            return target, target != PAD
        clean = functional.pad(target, (0, self.settings.max_length - target.shape[1]), value=PAD)
        return clean, torch.ones_like(clean, dtype=torch.bool)

    def _fixed_source(self, batch: Batch) -> Encoded | None:
        """Encode the source, unless its states depend on t."""
        return None if self.settings.time_embedding == "both" else self.network.encode(batch)

    def _contexts(self, source: Encoded | None) -> list[Context]:
        return self.network.decoder.contexts(source) if source else []

    def _forbidden(self) -> Tensor:
        forbidden = self.network.is_control.clone()
        forbidden[PAD] = not self.fixed_length  # Only a fixed-length target holds padding.
        return forbidden

    def _predictor(
        self, batch: Batch, contexts: list[Context], present: Tensor, output: OutputLayer
    ) -> Predictor:
        """Return the function that predicts ŷ_0. Without `contexts` it encodes at every step."""
        network, languages = self.network, batch.languages[:, 1]

        def predict(noisy: Tensor, t: Tensor, positions: Positions) -> Tensor:
            source = contexts or network.decoder.contexts(network.encode_at(batch, t))
            states = network.decode(noisy, present, t, languages, source)[positions]
            return output(states, languages[positions[0]])

        return predict


def _best_rows(scores: Tensor) -> Tensor:
    return torch.arange(len(scores), device=scores.device) * scores.shape[1] + scores.argmax(1)
