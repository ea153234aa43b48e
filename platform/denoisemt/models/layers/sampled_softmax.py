"""A sampled softmax (Jean et al. 2015), in which a step of training sees part of the vocabulary.

A sentence's own source and target tokens are always in it. The others are drawn once for each
step and language, and are weighted so that the normaliser is unbiased.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.devices import to_device
from denoisemt.base.randomness import Draws
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD
from denoisemt.models.layers.encoder_decoder import EncoderDecoder
from denoisemt.models.layers.softmax import log_normaliser

COUNT_POWER = 0.75  # It flattens the counts, so that rare tokens are drawn often enough.
EXCLUDED = -1e4  # is added to a logit; it is finite in case a row has no other


def inclusion_probabilities(counts: Tensor, size: int) -> Tensor:
    """Return each token's probability of being in a sample. They add up to `size`, or are 1."""
    weights = counts.double() ** COUNT_POWER
    if weights.count_nonzero() <= size:
        return weights.sign()
    # If the first n tokens are certain, the others share the remaining size - n.
    tails = weights.sort().values.cumsum(0).flip(0)[:size]
    return (weights * ((size - torch.arange(size)) / tails).max()).clamp(max=1)


def draw_tokens(probabilities: Tensor, draws: Draws) -> Tensor:
    """Draw distinct tokens with these probabilities, by systematic sampling in a random order."""
    size, uniform = round(float(probabilities.sum())), draws.uniform(len(probabilities) + 1)[0]
    probabilities = to_device(probabilities, uniform.device)
    order = uniform[1:].argsort()
    edges = (probabilities[order].cumsum(0) + uniform[0]).floor()
    return order[edges.diff(prepend=edges.new_zeros(1)).nonzero_static(size=size)[:, 0]]


class _Sample(NamedTuple):
    rows: Tensor  # the sentences in one language
    weight: Tensor  # [tokens, width]
    bias: Tensor  # [tokens]
    stands_for: Tensor  # [tokens]: the number of the language's tokens that each represents
    own: Tensor  # [sentences, tokens]: those that a sentence has already counted


class SampledSoftmax:
    """The output layer for one batch. Where every probability is 1, it is the exact softmax."""

    def __init__(
        self, network: EncoderDecoder, batch: Batch, probabilities: Tensor, draws: Draws
    ) -> None:
        """`probabilities` is [languages, vocabulary], on the host. `draws` is the step's stream."""
        languages, self._length = batch.languages[:, 1], batch.target.shape[1]
        table, bias = network.output_weight, network.output_bias + network.log_counts.clamp(min=0)
        own = torch.cat([batch.target, batch.source], dim=1)
        self._weight, self._bias = functional.embedding(own, table), bias[languages].gather(1, own)
        self._unused = (own[:, :, None] == own[:, None]).tril(-1).any(2) | (own == PAD)
        self._unused[:, self._length :] |= ~network.known[languages[:, None], batch.source]

        is_own = self._unused.new_zeros(len(own), len(table)).scatter_(1, own, True)
        self._samples = []
        for language, _, rows in batch.by_target_language():
            tokens = draw_tokens(probabilities[language], draws)
            layer = table.index_select(0, tokens), bias[language].index_select(0, tokens)
            stands_for = 1 / to_device(probabilities[language], own.device)[tokens].float()
            self._samples.append(_Sample(rows, *layer, stands_for, is_own[rows][:, tokens]))
        self._order = torch.cat([each.rows for each in self._samples]).argsort()

    def __call__(self, states: Tensor, smoothing: float) -> Tensor:
        """Return [batch, places, target tokens] log-probabilities, with label smoothing."""
        logits = (states @ self._weight.mT).float() + self._bias[:, None]
        own = logits.masked_fill(self._unused[:, None], EXCLUDED).logsumexp(2)
        others, means = [], []
        for rows, weight, bias, stands_for, counted in self._samples:
            part, weighted = states.index_select(0, rows), bias + stands_for.log()
            others.append(log_normaliser(part, weight, weighted, counted[:, None] * EXCLUDED))
            # Smoothing raises only the tokens that the normaliser lowers in this step. Adam would
            # magnify a small push on all the others, and rare tokens would be written at random.
            if smoothing:
                shares = stands_for / stands_for.sum()
                means.append((part @ (shares @ weight)).float() + (shares * bias).sum())
        found = logits[..., : self._length]
        if smoothing:
            found = found.lerp(torch.cat(means)[self._order, :, None], smoothing)
        return found - torch.logaddexp(own, torch.cat(others)[self._order])[..., None]
