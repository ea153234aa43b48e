"""The reverse process: every open span gets one more token in each step, or ends."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.randomness import Draws, categorical
from denoisemt.data.vocabulary import PAD
from denoisemt.models.layers.encoder_decoder import OutputLayer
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
    output: OutputLayer,
    contexts: Sequence[Context],
    sentences: Sentences,
    temperature: float,
    end_penalty: float,
) -> Tensor:
    """Return [batch, spans, steps] tokens, padded. A finished sentence leaves the batch."""
    languages, lengths, counts, limits, keys = sentences
    size, most, device = len(counts), int(counts.max()), counts.device
    longest, spans = int(limits.max()), torch.arange(most, device=device)
    grid = torch.arange(longest * most, device=device).expand(size, -1)
    places = network.places(grid % most, grid // most, counts, lengths, languages)
    places = places.unflatten(1, (longest, most))

    written = counts.new_zeros(size, most, longest)
    rows, growing = torch.arange(size, device=device), spans < counts[:, None]
    tokens = following = torch.zeros_like(growing, dtype=torch.long)
    visible, cache = growing, list[Cache]()
    for step in range(longest):
        if step < 2:  # The next span's first token is known after the first step, and stays.
            following = functional.pad(tokens[:, 1:], (0, 1), value=PAD)
            ahead = network.following(network.tokens(following))
        inputs = places[rows, step] + network.tokens(tokens) + ahead
        states, cache = network.decode_step(inputs, visible, contexts, cache)
        asked = growing.nonzero(as_tuple=True)
        logits = output(states[asked], languages[asked[0]]).float()
        ending = logits[:, END] - end_penalty if step else torch.full_like(logits[:, 0], -math.inf)
        if temperature:
            logits[:, END] = ending
            uniform = Draws(keys[rows]).fork("sample", step).uniform(most)[asked]
            chosen = output.tokens[categorical((logits / temperature).softmax(1), uniform)]
        else:
            logits[:, END] = -math.inf
            best, columns = logits.max(1)
            chosen = output.tokens[columns]
            overlaps = chosen == following[asked]
            chosen = chosen * (ending + (OVERLAP_MARGIN + end_penalty) * overlaps <= best)
        tokens = torch.zeros_like(tokens).index_put_(asked, chosen)
        written[rows, :, step] = tokens

        growing = (tokens != END) & (limits[:, None] > step + 1)
        visible, unfinished = torch.cat([visible, growing], dim=1), growing.any(1).nonzero()[:, 0]
        if not len(unfinished):
            break
        if len(unfinished) < len(rows):
            kept = rows, languages, limits, tokens, following, ahead, growing, visible
            rows, languages, limits, tokens, following, ahead, growing, visible = (
                each.index_select(0, unfinished) for each in kept
            )
            contexts = [each.rows(unfinished) for each in contexts]
            cache = [Cache(*(each.index_select(0, unfinished) for each in own)) for own in cache]
    return written[..., : step + 1]
