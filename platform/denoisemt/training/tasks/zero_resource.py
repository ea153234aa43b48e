"""Examples for a pair of languages that no corpus joins, from the corpora that share a third."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import torch
from torch import Tensor, nn

from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.training.tasks.back_translation import back_translate
from denoisemt.training.tasks.noise import WordNoise

WORD_DROP, WORD_SHUFFLE = 0.1, 3  # those of Lample et al.


def bridges(pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str, str]]:
    """Each (source, pivot, target) whose two legs are trained, and whose ends are not."""
    ways = {way for a, b in pairs for way in ((a, b), (b, a))}
    return [
        (source, pivot, target)
        for (source, pivot), (other, target) in product(sorted(ways), repeat=2)
        if pivot == other and source != target and (source, target) not in ways
    ]


class ZeroResource(nn.Module):
    """To learn de-fr, take an en-fr example, and put the model's German for its English.

    The target is then real text, and the model is asked only for a direction that it has learned.
    """

    sources: Tensor  # [tags, tags, tags]: for a pivot and a target, the sources that lack it

    def __init__(self, vocabulary: Vocabulary, pairs: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self.noise = WordNoise(vocabulary, WORD_DROP, WORD_SHUFFLE)
        sources = torch.zeros([vocabulary.controls] * 3, dtype=torch.bool)
        for bridge in bridges(pairs):
            source, pivot, target = map(vocabulary.tag, bridge)
            sources[pivot, target, source] = True
        self.register_buffer("sources", sources, persistent=False)

    def forward(
        self, batch: Batch, chance: float, denoising: float, translate: Callable[[Batch], Tensor]
    ) -> Batch:
        """The batch, and after it the examples made from it."""
        made = replace(batch, draws=batch.draws.fork("zero-resource"))
        sources = self.sources[batch.tags[:, 0], batch.tags[:, 1]]
        luck = made.draws.uniform(1 + sources.shape[1])
        via = luck[:, 1:].masked_fill(~sources, -1).argmax(1)
        chosen = sources.any(1) & (luck[:, 0] < chance)
        noised = chosen & (luck[:, 0] < chance * denoising)

        parts = [batch]
        if noised.any():
            part = made.rows(noised)
            source = self.noise(part.target, part.draws)
            parts.append(replace(part, tags=part.tags[:, [1, 1]], source=source))
        if (translated := chosen & ~noised).any():
            part = made.rows(translated)
            source = back_translate(part, via[translated], translate).source
            tags = torch.stack([via[translated], part.tags[:, 1]], dim=1)
            parts.append(replace(part, tags=tags, source=source))
        return Batch.joined(parts)
