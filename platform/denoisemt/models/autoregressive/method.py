"""The denoiser's network with a causal mask, trained on the next token."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD, Vocabulary
from denoisemt.models.autoregressive.settings import AutoregressiveSettings
from denoisemt.models.base import Loss
from denoisemt.models.layers.encoder_decoder import EncoderDecoder
from denoisemt.models.layers.search import END, Search, SearchSettings, State, write
from denoisemt.models.layers.transformer import Context, Past
from denoisemt.models.supervised import Supervised


class Autoregressive(Supervised):
    """The decoder is fed the target's tag first. Its places are shares of the source's length."""

    Settings = AutoregressiveSettings
    DecodeSettings = SearchSettings

    network: EncoderDecoder

    def __init__(
        self, settings: AutoregressiveSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        super().__init__(settings, vocabulary, token_counts)
        self.network = EncoderDecoder(settings, token_counts)
        self.controls = vocabulary.controls

    def loss(self, batch: Batch) -> Loss:
        network, source = self.network, self.source(batch)
        opened = torch.cat([batch.tags[:, 1:], batch.target[:, : self.max_length]], dim=1)
        wanted = functional.pad(opened[:, 1:], (0, 1), value=END)
        states, _ = network.decoder.causal(
            network.embed(opened, (source != PAD).sum(1)),
            network.read(network.encode(source), source),
        )
        fed = (opened != PAD).nonzero(as_tuple=True)
        losses = network.cross_entropy(
            states[fed], batch.tags[fed[0], 1], wanted[fed], self.settings.label_smoothing
        )
        return Loss(losses.sum(), (opened != PAD).sum())

    def quick_decoding(self) -> SearchSettings:
        return SearchSettings()

    def translate(self, batch: Batch, decode: SearchSettings) -> Tensor:
        network, source = self.network, self.source(batch)
        contexts = network.read(network.encode(source), source)
        sizes, tags = (source != PAD).sum(1), batch.tags[:, 1]
        output = network.output_layer(tags)

        def step(columns: Tensor, place: int, state: State) -> tuple[Tensor, State]:
            sizes, tags, *rest = state
            read, past = rest[: 3 * len(contexts)], rest[3 * len(contexts) :]
            states, cache = network.decoder.causal(
                network.embed(output.tokens[columns, None], sizes, place),
                [Context(*each) for each in _triples(read)],
                [Past(*each) for each in _triples(past)],
            )
            logits = output(states[:, 0], tags)
            logits[:, END + 1 if place else END : self.controls] = -math.inf
            return logits, (sizes, tags, *read, *(each for layer in cache for each in layer))

        state = sizes, tags, *(each for layer in contexts for each in layer if each is not None)
        limits = (2 * sizes + 6).clamp(max=self.max_length)
        return output.tokens[write(Search(step, state, tags, limits), decode, batch.draws)]


def _triples(tensors: Sequence[Tensor]) -> list[Sequence[Tensor]]:
    return [tensors[start : start + 3] for start in range(0, len(tensors), 3)]
