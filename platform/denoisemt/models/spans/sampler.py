"""The reverse process: every open span gets one more token in each step, or ends."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.randomness import Draws, categorical
from denoisemt.data.vocabulary import PAD
from denoisemt.models.layers.search import END
from denoisemt.models.layers.transformer import Context
from denoisemt.models.spans.denoiser import Cache, SpanDenoiser

# A span that would write the next span's first token ends instead, unless ending is this many
# nats less likely. Otherwise both spans would translate the same words.
OVERLAP_MARGIN = 3.0


class Sentences(NamedTuple):
    """The sentences to write. Each tensor is [batch]."""

    languages: Tensor
    source_lengths: Tensor
    counts: Tensor  # of spans
    limits: Tensor  # the most tokens in a span
    keys: Tensor


def sample(
    network: SpanDenoiser,
    contexts: Sequence[Context],
    sentences: Sentences,
    temperature: float,
    end_penalty: float,
) -> Tensor:
    """Return [batch, spans, steps] tokens, padded. A finished sentence leaves the batch."""
    languages, lengths, counts, limits, keys = sentences
    output = network.output_layer(languages).without(network.is_control)
    size, most, device = len(counts), int(counts.max()), counts.device
    shortest, longest = map(int, limits.aminmax())
    grid = torch.arange(longest * most, device=device).expand(size, -1)
    places = network.places(grid % most, grid // most, counts, lengths, languages)
    places = places.view(size, longest, most, -1).transpose(0, 1)

    written = counts.new_zeros(longest, size, most)
    rows, visible = torch.arange(size, device=device), grid[:, :most] < counts[:, None]
    tokens = blank = counts.new_zeros(size, most)
    asked, cache, words = visible.flatten().nonzero()[:, 0], list[Cache](), output.tokens[1:]
    languages = languages[:, None].expand(size, most)
    for step in range(longest):
        if step < 2:  # The next span's first token is known after the first step, and stays.
            following = functional.pad(tokens[:, 1:], (0, 1), value=PAD)
            ahead = network.following(network.tokens(following))
        inputs = places[step].index_select(0, rows) + network.tokens(tokens) + ahead
        states, cache = network.decode_step(inputs, visible, contexts, cache)
        logits = output(states.flatten(0, 1).index_select(0, asked), languages.take(asked)).float()
        if temperature:
            logits[:, END] -= end_penalty if step else math.inf
            uniform = Draws(keys[rows]).fork("sample", step).uniform(most).take(asked)
            chosen = output.tokens[categorical((logits / temperature).softmax(1), uniform)]
        else:
            best, columns = logits[:, 1:].max(1)
            chosen = words.take(columns)
            if step:
                overlaps = chosen == following.take(asked)
                ending = logits[:, END].add(overlaps, alpha=OVERLAP_MARGIN + end_penalty)
                chosen *= best - ending >= -end_penalty
        tokens = blank.put(asked, chosen)
        written[step].index_copy_(0, rows, tokens)

        growing = tokens.bool()
        if step + 1 >= shortest:
            growing &= limits[:, None] > step + 1
        visible = torch.cat([visible, growing], dim=1)
        if len(rows) > 1 and len(unfinished := growing.any(1).nonzero()[:, 0]) < len(rows):
            kept = rows, languages, limits, tokens, blank, following, ahead, growing, visible
            rows, languages, limits, tokens, blank, following, ahead, growing, visible = (
                each.index_select(0, unfinished) for each in kept
            )
            contexts = [each.rows(unfinished) for each in contexts]
            cache = [Cache(*(each.index_select(0, unfinished) for each in own)) for own in cache]
        if not len(asked := growing.flatten().nonzero()[:, 0]):
            break
    return written[: step + 1].permute(1, 2, 0)
