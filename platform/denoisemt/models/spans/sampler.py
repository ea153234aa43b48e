"""The reverse process: every open span gets one more token in each step, or ends."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.devices import to_device
from denoisemt.base.randomness import Draws, categorical
from denoisemt.data.vocabulary import PAD
from denoisemt.models.layers.search import END
from denoisemt.models.layers.softmax import argmax
from denoisemt.models.layers.transformer import Context, Past, additive
from denoisemt.models.spans.denoiser import SpanDenoiser

# A span that would write the next span's first token ends instead, unless ending is this many
# nats less likely. Otherwise both spans would translate the same words.
OVERLAP_MARGIN = 3.0


class Sentences(NamedTuple):
    """The sentences to write. Each tensor is [batch], on the host."""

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
    output = network.output_layer(sentences.languages).without(network.is_control)
    size, most, device = len(sentences.counts), int(sentences.counts.max()), output.tokens.device
    shortest, longest = map(int, sentences.limits.aminmax())
    asked = (torch.arange(most) < sentences.counts[:, None]).flatten().nonzero()[:, 0]
    asked, languages, lengths, counts, limits, keys = (
        to_device(x, device) for x in (asked, *sentences)
    )
    grid = torch.arange(longest * most, device=device).expand(size, -1)
    places = network.places(grid % most, grid // most, counts, lengths, languages, most)
    places = places.view(size, longest, most, -1).transpose(0, 1)
    if (present := contexts[0].present) is not None:  # Attention would convert it at every step.
        present = additive(present)
    contexts = [each._replace(present=present) for each in contexts]

    rows, visible = torch.arange(size, device=device), grid[:, :most] < counts[:, None]
    tokens = blank = all_blank = counts.new_zeros(size, most)
    cache, written = list[Past](), []
    languages = languages[:, None].expand(size, most)
    for step in range(longest):
        if step < 2:  # The next span's first token is known after the first step, and stays.
            following = functional.pad(tokens[:, 1:], (0, 1), value=PAD)
            ahead = network.following(network.tokens(following))
            following = following.masked_fill(following == PAD, -1)  # An end is no overlap.
            layer = output._replace(bias=output.bias.clone())
            layer.bias.select(1, END).sub_(end_penalty if step else math.inf)
        placed = places[step] if len(rows) == size else places[step].index_select(0, rows)
        inputs = network.tokens(tokens).add_(placed).add_(ahead)
        states, cache = network.decode_step(inputs, visible, contexts, cache)
        own = languages.take(asked) if len(layer.bias) > 1 else languages  # One needs no index.
        logits = layer(states.flatten(0, 1).index_select(0, asked), own)
        if temperature:
            uniform = Draws(keys[rows]).fork("sample", step).uniform(most).take(asked)
            chosen = output.tokens[categorical((logits.float() / temperature).softmax(1), uniform)]
        else:
            chosen = output.tokens.take(argmax(logits))
            overlaps = chosen == following.take(asked)
            if step and (not overlaps.is_cpu or overlaps.any()):
                doubtful = logits.amax(1) - logits[:, END] < OVERLAP_MARGIN + end_penalty
                chosen.masked_fill_(overlaps & doubtful, END)
        tokens = blank.put(asked, chosen)
        written.append(tokens if len(rows) == size else all_blank.index_copy(0, rows, tokens))

        growing = tokens.bool()
        if step + 1 >= shortest:
            growing &= limits[:, None] > step + 1
        visible = torch.cat([visible, growing], dim=1)
        if not step and shortest > 1:  # No span can end before its first token.
            continue
        growing = growing.cpu()  # This is the step's one wait for the device.
        if len(rows) > 1 and len(unfinished := growing.any(1).nonzero()[:, 0]) < len(rows):
            growing, unfinished = growing.index_select(0, unfinished), to_device(unfinished, device)
            kept = rows, languages, limits, tokens, blank, following, ahead, visible
            rows, languages, limits, tokens, blank, following, ahead, visible = (
                each.index_select(0, unfinished) for each in kept
            )
            contexts = [each.rows(unfinished) for each in contexts]
            cache = [Past(*(each.index_select(0, unfinished) for each in own)) for own in cache]
        if not len(asked := to_device(growing.view(-1).nonzero().view(-1), device)):
            break
    return torch.stack(written, dim=2)
