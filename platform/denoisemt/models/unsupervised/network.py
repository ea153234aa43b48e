"""One encoder for both languages, and a decoder that writes either."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisemt.base.randomness import Draws
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import FIRST_TAG, MASK, PAD
from denoisemt.models.layers.recurrent import AttentionDecoder, RecurrentEncoder
from denoisemt.models.layers.search import END, Search, SearchSettings, State, write
from denoisemt.models.layers.softmax import linear_cross_entropy
from denoisemt.models.unsupervised.embeddings import Embeddings
from denoisemt.models.unsupervised.settings import UnsupervisedSettings


class Encoded(NamedTuple):
    states: Tensor  # [batch, length, width]
    present: Tensor  # [batch, length]


class Network(nn.Module):
    def __init__(self, settings: UnsupervisedSettings, token_counts: Tensor, controls: int) -> None:
        super().__init__()
        self.settings, self.controls = settings, controls
        self.embeddings = Embeddings(token_counts, controls, settings.width)
        self.output_bias = nn.Parameter(torch.zeros(len(self.embeddings.weight)))
        self.encoder = RecurrentEncoder(settings)
        self.decoders = nn.ModuleList(
            AttentionDecoder(settings) for _ in range(1 if settings.decoders == "shared" else 2)
        )

    def inherit(self, trained: "Network") -> None:
        """New text adds rows to the tables. Each starts as the row that its token was read from."""
        tokens, spans = self.embeddings.tokens, enumerate(self.embeddings.spans)
        rows = torch.cat([trained.embeddings.rows[side, tokens[span]] for side, span in spans])
        weights = trained.state_dict()
        tables = {name: weights[name][rows] for name in ("embeddings.weight", "output_bias")}
        self.load_state_dict(weights | tables)

    def encode(self, tokens: Tensor, tags: Tensor) -> Encoded:
        """A mark closes each sentence, so none is empty."""
        lengths = (tokens != PAD).sum(1, keepdim=True)
        closed = functional.pad(tokens[:, : int(lengths.max())], (0, 1)).scatter(1, lengths, MASK)
        present = closed != PAD
        rows = self.embeddings.rows[tags[:, None] - FIRST_TAG, closed]
        return Encoded(self.encoder(self.embeddings(rows), present), present)

    def cross_entropy(self, source: Encoded, target: Tensor, tags: Tensor) -> Tensor:
        """[batch]: the sum over each target's tokens, and its end."""
        losses = torch.zeros(len(tags), device=tags.device)
        for language, members in _by_language(tags):
            span, decoder = self.embeddings.spans[language], self._decoder(language)
            opened = torch.cat([tags[members, None], target[members]], dim=1)
            fed = opened != PAD
            rows = self.embeddings.rows[language, functional.pad(opened, (0, 1), value=END)]
            states, present = source.states[members], source.present[members]
            outputs, _ = decoder(self.embeddings(rows[:, :-1]), states, present)
            each = linear_cross_entropy(
                outputs[fed],
                self.embeddings.weight[span],
                self.output_bias[span],
                rows[:, 1:][fed] - span.start,
                self.settings.label_smoothing,
            )
            losses = losses.index_add(0, members[fed.nonzero()[:, 0]], each)
        return losses

    def translate(self, batch: Batch, decode: SearchSettings) -> Tensor:
        source = self.encode(batch.source, batch.tags[:, 0])
        limits = source.present.sum(1) * 3 // 2 + 5
        output = limits.new_full((len(limits), int(limits.max())), PAD)
        for language, members in _by_language(batch.tags[:, 1]):
            part = Encoded(source.states[members], source.present[members])
            search = self._search(part, language, limits[members])
            written = write(search, decode, Draws(batch.draws.keys[members]))
            tokens = self.embeddings.tokens[self.embeddings.spans[language]]
            output[members, : written.shape[1]] = tokens[written]
        return output

    def _search(self, source: Encoded, language: int, limits: Tensor) -> Search:
        """It runs on places within the language's table, where control tokens keep their ids."""
        span, decoder = self.embeddings.spans[language], self._decoder(language)
        bias = self.output_bias[span]
        columns = self.embeddings.weight[span].T.contiguous()  # the faster layout for a few rows

        def step(tokens: Tensor, place: int, state: State) -> tuple[Tensor, State]:
            states, present, memory = state
            output, memory = decoder(self.embeddings(span.start + tokens[:, None]), *state, place)
            logits = torch.addmm(bias, output[:, 0], columns).float()
            logits[:, END + 1 if place else END : self.controls] = -math.inf
            return logits, (states, present, memory)

        first = torch.full_like(limits, FIRST_TAG + language)
        return Search(step, (*source, decoder.initial_state(source.states)), first, limits)

    def _decoder(self, language: int) -> AttentionDecoder:
        decoder = self.decoders[language % len(self.decoders)]
        assert isinstance(decoder, AttentionDecoder)
        return decoder


def _by_language(tags: Tensor) -> list[tuple[int, Tensor]]:
    groups = ((language, (tags == FIRST_TAG + language).nonzero()[:, 0]) for language in (0, 1))
    return [(language, members) for language, members in groups if len(members)]
