"""How long a source's translation is likely to be, from the training text's own ratios."""

from collections import defaultdict
from itertools import permutations
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from denoisemt.base.devices import to_device

if TYPE_CHECKING:  # Translating must not import the corpus readers.
    from denoisemt.data.prepared import PreparedCorpus, Side

SLACK = 3  # tokens that are added to a source's length, because short ones have extreme ratios
QUANTILE = 0.999  # The pairs beyond it are mostly misaligned.
SPREAD = 1.5  # the largest ratio over the typical one, where no pairs show it
HEADROOM, LEAST_LIMIT = 1.2, 2.0  # The limit's ratio is this much above the largest, and this big.
MOST_PAIRS = 1_000_000  # that are measured in a corpus


class TargetLengths:
    """Each method takes [batch, 2] languages and [batch] source lengths, and counts in tokens."""

    def __init__(self, token_counts: Tensor, max_length: int) -> None:
        """Until it is fitted, it knows only the sizes of the texts, which need not be parallel."""
        totals = token_counts.sum(1).clamp(min=1)
        largest = SPREAD * (totals / totals[:, None]).clamp(min=1)
        # The typical and the largest ratio, by source and target language. They stay on the host.
        self.ratios = torch.stack([torch.ones_like(largest), largest], dim=2)
        self.max_length, self.is_fitted = max_length, False

    def typical(self, languages: Tensor, lengths: Tensor) -> Tensor:
        return self._tokens((self._ratios(languages)[:, 0] * lengths).round())

    def largest(self, languages: Tensor, lengths: Tensor) -> Tensor:
        """Return the length that nearly no training pair exceeds."""
        return self._tokens((self._ratios(languages)[:, 1] * (lengths + SLACK)).ceil())

    def limit(self, languages: Tensor, lengths: Tensor) -> Tensor:
        """Return the length at which decoding stops."""
        ratios = (HEADROOM * self._ratios(languages)[:, 1]).clamp(min=LEAST_LIMIT)
        return self._tokens(ratios * (lengths + SLACK))

    def fit(self, corpus: "PreparedCorpus", parent: "TargetLengths | None") -> None:
        """Use a direction's pairs, else the parent's ratios, a pivot's or the mean lengths."""
        index, sides = corpus.vocabulary.languages.index, defaultdict(list)
        for side in (*(side for pair in corpus.training for side in pair), *corpus.monolingual):
            sides[index(side.language)].append(_lengths(side))
        pairs = defaultdict(list)
        for source, target in (way for pair in corpus.training for way in permutations(pair)):
            way = index(source.language), index(target.language)
            pairs[way].append((_lengths(source), _lengths(target)))

        known, self.is_fitted = len(parent.ratios) if parent else 0, True
        if parent:
            self.ratios[:known, :known] = parent.ratios
        for way, parts in pairs.items():
            sources, targets = np.concatenate(parts, axis=1)
            largest = float(np.quantile(targets / (sources + SLACK), QUANTILE, method="higher"))
            earlier = float(self.ratios[way][1]) if max(way) < known else 0.0
            self.ratios[way] = torch.tensor([targets.sum() / sources.sum(), max(largest, earlier)])
        means = {language: np.concatenate(own).mean() for language, own in sides.items()}
        for first, last in permutations(means, 2):
            if (first, last) not in pairs and max(first, last) >= known:
                typical = means[last] / means[first]
                for pivot in means:
                    if (first, pivot) in pairs and (pivot, last) in pairs:
                        typical = float(self.ratios[first, pivot, 0] * self.ratios[pivot, last, 0])
                self.ratios[first, last] = torch.tensor([typical, SPREAD * typical])

    def _ratios(self, languages: Tensor) -> Tensor:
        return to_device(self.ratios, languages.device)[languages[:, 0], languages[:, 1]]

    def _tokens(self, lengths: Tensor) -> Tensor:
        return lengths.long().clamp(1, self.max_length)


def _lengths(side: "Side") -> np.ndarray:
    return side.lengths(np.arange(0, len(side), 1 + len(side) // MOST_PAIRS))
