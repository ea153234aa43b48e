"""The diffusion model for `method.noise=deletion`."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.devices import to_device
from denoisemt.base.registry import register
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD, Vocabulary
from denoisemt.models.base import Candidates, Encoded, Loss, Model
from denoisemt.models.layers.encoder_decoder import Predictions
from denoisemt.models.layers.packing import packed
from denoisemt.models.spans.denoiser import SpanDenoiser
from denoisemt.models.spans.noise import Trajectory, cut, draw_span_counts, span_counts, trajectory
from denoisemt.models.spans.sampler import Sentences, sample
from denoisemt.models.spans.settings import SpanDecodeSettings, SpanSettings

# A span should start with a whole word, and with a rare one, which the source alone can predict.
WORD_MERIT, RARITY_MERIT, RARE_COUNT = 5.0, 0.3, 55
MORE_SPANS = (0, 1, -1)  # in the first candidates. Later ones are sampled.
CANDIDATE_TEMPERATURE = 0.5
BACK_TRANSLATION_STEPS = 8


@register("diffusion/spans")
class SpanDiffusion(Model):
    """Its loss bounds a sentence's negative log-likelihood, with the cuts as a latent variable."""

    Settings = SpanSettings
    DecodeSettings = SpanDecodeSettings
    optimizer = "muon"

    network: SpanDenoiser

    def __init__(
        self, settings: SpanSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        super().__init__(settings, vocabulary, token_counts)
        self.network = SpanDenoiser(settings, vocabulary, token_counts)
        starts = torch.tensor([not vocabulary.continues_word(n) for n in range(vocabulary.size)])
        # [languages, vocabulary]: how good each token is as a span's first.
        self.merit = WORD_MERIT * starts - RARITY_MERIT * token_counts.clamp(min=RARE_COUNT).log()

    def start_from_vectors(self, vectors: Tensor) -> None:
        self.network.start_from_vectors(vectors, self.token_counts)

    def encode(self, batch: Batch) -> Encoded:
        return self.network.encode(batch)

    def loss(self, batch: Batch, source: Encoded) -> Loss:
        lengths = (batch.host.target != PAD).sum(1).clamp(min=1)
        counts = draw_span_counts(self._lengths(batch), batch.host.draws).minimum(lengths)
        predictions = self._predictions(batch, source, counts)
        losses = self.network.cross_entropy(batch, predictions, self.settings.label_smoothing)
        return Loss(losses, (batch.target != PAD).sum() + len(batch))

    def log_probabilities(self, batch: Batch) -> Tensor:
        return self._log_probabilities(batch, self.encode(batch))

    def _log_probabilities(self, batch: Batch, source: Encoded) -> Tensor:
        """With a single span the bound is exact."""
        predictions = self._predictions(batch, source, torch.ones(len(batch), dtype=torch.long))
        found = self.network.log_probabilities(batch, predictions)
        return functional.pad(found, (0, batch.target.shape[1] + 1 - found.shape[1]))

    def _predictions(self, batch: Batch, source: Encoded, counts: Tensor) -> Predictions:
        """Cut each target into `counts` spans, on the host, and predict every step of them."""
        network, host, device = self.network, batch.host, batch.source.device
        target = functional.pad(host.target, (0, 1))  # A batch of empty targets has no column.
        starts = cut(target, counts, self.merit[host.languages[:, 1:], target])
        on_host = trajectory(target, starts, counts)
        path = Trajectory._make(to_device(each, device) for each in on_host)
        spans, lengths = to_device(torch.stack([counts, self._lengths(batch)]), device)
        languages, most = batch.languages[:, 1], int(counts.max())
        places = network.places(path.span, path.step, spans, lengths, languages, most)
        states = network.decode(path, places, network.contexts(batch, source))
        return Predictions(states, path.label, on_host.present)

    def _lengths(self, batch: Batch) -> Tensor:
        return self.network.source_lengths(batch).clamp(min=1)

    def fast_decoding(self) -> SpanDecodeSettings:
        return SpanDecodeSettings(steps=BACK_TRANSLATION_STEPS)

    def translate(self, batch: Batch, decode: SpanDecodeSettings) -> Tensor:
        return self._joined(self._best(batch, decode)[0][:, 0])

    def drafts(self, batch: Batch, decode: SpanDecodeSettings) -> Tensor:
        """A mask token marks the end of each span that has yet to grow or to end."""
        written = functional.pad(self._best(batch, decode)[0], (0, 1))
        steps = torch.arange(written.shape[3], device=written.device)
        sizes = (written != PAD).sum(3, keepdim=True)
        done = steps[:, None, None]  # [drafts, 1, 1], against [batch, 1, spans, steps]
        growing = (steps == done) & (done <= sizes) & (sizes > 0) & (done < steps[-1])
        return self._joined((written * (steps < done)).masked_fill(growing, self.vocabulary.mask))

    def candidates(self, batch: Batch, decode: SpanDecodeSettings, count: int) -> Candidates:
        return self.search(batch, decode, count)[0]

    def search(
        self, batch: Batch, decode: SpanDecodeSettings, count: int | None
    ) -> tuple[Candidates, Tensor]:
        """Each span has its own limit, so a sentence may be cut in its middle."""
        written, scores, full = self._best(batch, decode, count)
        full |= written.count_nonzero((2, 3)) > self.settings.max_length
        return Candidates(self._joined(written), scores), full

    def _best(
        self, batch: Batch, decode: SpanDecodeSettings, count: int | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the best [batch, count or 1, spans, steps] tokens, their scores, and those cut."""
        source, tried = self.encode(batch), range(max(count or 1, decode.lengths or 1))
        if not count and len(tried) == 1:  # No score is needed.
            written, full = self._sample(batch, source, decode, tried)
            return written, torch.zeros(len(batch), 1), full
        groups = tried[: len(MORE_SPANS)], tried[len(MORE_SPANS) :]
        samples = (self._sample(batch, source, decode, each) for each in groups if each)
        found, fulls = zip(*samples, strict=True)
        spans, steps = (max(each.shape[axis] for each in found) for axis in (2, 3))
        written = torch.cat(
            [functional.pad(x, (0, steps - x.shape[3], 0, spans - x.shape[2])) for x in found], 1
        )
        targets = self._joined(written)
        # A repeat of an earlier candidate cannot win, so it is not scored.
        new = ~(targets[:, :, None] == targets[:, None]).all(3).tril(-1).any(2)
        rows = new.nonzero()[:, 0]
        pairs = replace(batch.rows(rows), target=targets[new])
        sums = self._log_probabilities(pairs, source.rows(rows)).sum(1)
        scores = torch.full(new.shape, -math.inf, device=new.device)
        scores[new] = sums / ((pairs.target != PAD).sum(1) + 1)
        order = scores.argsort(dim=1, descending=True, stable=True)[:, : count or 1]
        best = written.take_along_dim(order[..., None, None], 1)
        return best, scores.gather(1, order), torch.cat(fulls, 1).gather(1, order)

    def _sample(
        self, batch: Batch, source: Encoded, decode: SpanDecodeSettings, candidates: range
    ) -> tuple[Tensor, Tensor]:
        """Return [batch, candidates, spans, steps] tokens, and mark those with a span at its limit.

        Candidates differ in their number of spans.
        """
        network, host, lengths = self.network, batch.host, self._lengths(batch)[:, None]
        more = lengths.new_tensor([MORE_SPANS[each % len(MORE_SPANS)] for each in candidates])
        counts = (span_counts(lengths, decode.steps or math.inf) + more).clamp(min=1)
        counts, languages = counts.minimum(lengths), host.languages[:, 1:]
        keys = host.draws.keys[:, None] + lengths.new_tensor(candidates)
        limits = self.lengths.limit(host.languages, (lengths / counts).T).T
        columns = languages, lengths, counts, limits, keys
        contexts = network.contexts(batch, source)
        if len(candidates) > 1:
            rows = torch.arange(len(batch), device=self.device).repeat_interleave(len(candidates))
            contexts = [each.rows(rows) for each in contexts]
        written = sample(
            network,
            contexts,
            Sentences._make(torch.stack(torch.broadcast_tensors(*columns)).flatten(1).unbind()),
            max(decode.temperature, CANDIDATE_TEMPERATURE * (candidates.start > 0)),
            decode.end_penalty,
        )
        written = written.unflatten(0, counts.shape)
        return written, written.count_nonzero(3).amax(2) >= to_device(limits, written.device)

    def _joined(self, written: Tensor) -> Tensor:
        """Join [..., spans, steps] tokens into [..., length] sentences."""
        return packed(written.flatten(-2), self.settings.max_length)
