"""The recurrent model: one encoder for all languages, and an attention decoder."""

import math
from collections.abc import Iterator
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisemt.base.devices import to_device
from denoisemt.base.registry import register
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD, Vocabulary
from denoisemt.models.base import IMPOSSIBLE, Encoded, Loss
from denoisemt.models.layers.search import END, LeftToRight, Search, State
from denoisemt.models.layers.softmax import linear_cross_entropy
from denoisemt.models.recurrent.embeddings import Embeddings
from denoisemt.models.recurrent.lstm import AttentionDecoder, RecurrentEncoder, RecurrentSettings


class Network(nn.Module):
    def __init__(
        self, settings: RecurrentSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        super().__init__()
        self.embeddings = Embeddings(vocabulary, token_counts, settings.width)
        self.output_bias = nn.Parameter(torch.zeros(len(self.embeddings.weight)))
        self.encoder = RecurrentEncoder(settings)
        count = 1 if settings.decoders == "shared" else len(vocabulary.languages)
        self.decoders = nn.ModuleList(AttentionDecoder(settings) for _ in range(count))

    def decoder(self, language: int) -> AttentionDecoder:
        decoder = self.decoders[language % len(self.decoders)]
        assert isinstance(decoder, AttentionDecoder)
        return decoder


@register("recurrent")
class Recurrent(LeftToRight):
    """The decoder's first input is the target language's tag."""

    Settings = RecurrentSettings

    network: Network

    def __init__(
        self, settings: RecurrentSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        super().__init__(settings, vocabulary, token_counts)
        self.network = Network(settings, vocabulary, token_counts)
        # A worker's part of a batch may lack a language, and so leave its decoder unused.
        self.has_unused_parameters = settings.decoders == "per_language"

    def start_from(self, trained: Self) -> None:
        """New text adds embedding rows. Each starts as the row that its token was read from."""
        new, old = self.network.embeddings, trained.network.embeddings
        origins = [each[0] for each in self.vocabulary.origins(trained.vocabulary)]
        read = torch.cat([old.rows, old.rows[:, origins]], dim=1)
        # A new language starts from the first one's rows, and from its decoder.
        tables = [*read, *[read[0]] * (len(new.spans) - len(read))]
        rows = torch.cat([x[new.tokens[span]] for x, span in zip(tables, new.spans, strict=True)])
        weights = trained.network.state_dict()
        for index in range(len(trained.network.decoders), len(self.network.decoders)):
            weights |= trained.network.decoder(0).state_dict(prefix=f"decoders.{index}.")
        grown = {name: weights[name][rows] for name in ("embeddings.weight", "output_bias")}
        self.network.load_state_dict(weights | grown)

    def start_from_vectors(self, vectors: Tensor) -> None:
        self.network.embeddings.initialise(vectors)

    def encode(self, batch: Batch) -> Encoded:
        """The mask token is appended to each source, so that none is empty."""
        lengths = (batch.source != PAD).sum(1, keepdim=True)
        longest = int((batch.host.source != PAD).sum(1).max())
        tokens = functional.pad(batch.source[:, :longest], (0, 1))
        tokens = tokens.scatter(1, lengths, self.vocabulary.mask)
        embeddings, present = self.network.embeddings, tokens != PAD
        embedded = embeddings(embeddings.rows[batch.languages[:, :1], tokens])
        return Encoded(self.network.encoder(embedded, present), present)

    def loss(self, batch: Batch, source: Encoded) -> Loss:
        losses = torch.zeros(len(batch), device=batch.target.device)
        for rows, _, each in self._cross_entropies(batch, source, self.settings.label_smoothing):
            losses = losses.index_add(0, rows, each)
        return Loss(losses, (batch.target != PAD).sum() + len(batch))

    def log_probabilities(self, batch: Batch) -> Tensor:
        labels = functional.pad(batch.target, (0, 1))
        found = torch.zeros_like(labels, dtype=torch.float32)
        for rows, positions, each in self._cross_entropies(batch, self.encode(batch), 0):
            found[rows, positions] = -each.float()
        seen = self.token_counts.to(labels.device)[batch.languages[:, 1:], labels] > 0
        return torch.where(seen | (labels == END), found, IMPOSSIBLE)

    def _cross_entropies(
        self, batch: Batch, source: Encoded, smoothing: float
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Yield, for each target language, its tokens' rows, positions and losses."""
        network, embeddings = self.network, self.network.embeddings
        for language, own, members in batch.by_target_language():
            span, tag = embeddings.spans[language], self.vocabulary.tags[language]
            inputs = functional.pad(batch.target[members], (1, 0), value=tag)
            present = functional.pad(batch.host.target[own] != PAD, (1, 0), value=True)
            scored = sentences, positions = to_device(present.nonzero().T, inputs.device).unbind()
            rows = embeddings.rows[language, functional.pad(inputs, (0, 1), value=END)]
            encoded = source.rows(members)
            outputs, _ = network.decoder(language)(embeddings(rows[:, :-1]), *encoded)
            each = linear_cross_entropy(
                outputs[scored],
                embeddings.weight[span],
                network.output_bias[span],
                rows[:, 1:][scored] - span.start,
                smoothing,
            )
            yield members[sentences], positions, each

    def searches(self, batch: Batch) -> Iterator[tuple[Tensor, Search, Tensor]]:
        source, embeddings = self.encode(batch), self.network.embeddings
        limits = self.limits(batch.host)
        for language, own, members in batch.by_target_language():
            search = self._search(source.rows(members), language, limits[own])
            yield members, search, embeddings.tokens[embeddings.spans[language]]

    def _search(self, source: Encoded, language: int, limits: Tensor) -> Search:
        """Return a search over the rows of one language's embedding table."""
        embeddings, decoder = self.network.embeddings, self.network.decoder(language)
        span = embeddings.spans[language]
        columns = embeddings.rows[language] - span.start
        controls = torch.tensor([token for token in self.vocabulary.controls if token != END])
        forbidden = columns[to_device(controls, columns.device)]
        bias = self.network.output_bias[span].index_fill(0, forbidden, -math.inf)
        weight = embeddings.weight[span].T.contiguous()  # This layout is faster for a few rows.

        def step(tokens: Tensor, position: int, state: State) -> tuple[Tensor, State]:
            states, present, _ = state
            output, memory = decoder(embeddings(span.start + tokens[:, None]), *state, position)
            logits = torch.addmm(bias, output[:, 0], weight).float()
            if not position:
                logits[:, END] = -math.inf
            return logits, (states, present, memory)

        first = columns[self.vocabulary.tags[language]].expand(len(limits))
        return Search(step, (*source, decoder.initial_state(source.states)), first, limits)
