"""Language identification among the languages of a test set."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from denoisemt.data.heldout import Direction
from denoisemt.data.normalisation import normalise
from denoisemt.data.swaps import BUCKET_BITS, letter_runs

UNSEEN = 1e-6  # the probability of a run of letters that a language's text lacks


class LanguageIdentifier:
    """Naive Bayes on runs of four letters, learned from the sources and the references.

    It knows nothing of a model's vocabulary or training text, which limit what the model writes.
    """

    def __init__(self, directions: Sequence[Direction]) -> None:
        texts: dict[str, set[str]] = defaultdict(set)
        for each in directions:
            texts[each.source].update(each.sources)
            texts[each.target].update(each.references)
        self._languages = [*texts]
        runs = (letter_runs(normalise(" ".join(sorted(lines)))) for lines in texts.values())
        self._scores = np.log(
            [np.bincount(x, minlength=1 << BUCKET_BITS) / max(1, len(x)) + UNSEEN for x in runs]
        )

    def on_target(self, lines: Sequence[str], language: str) -> float:
        """Return the fraction of lines in `language`. A line without letters is in none."""
        wanted, hits = self._languages.index(language), 0
        for line in lines:
            scores = self._scores[:, letter_runs(f" {normalise(line)} ")].sum(1)
            hits += int((scores >= scores[wanted]).sum() == 1)
        return hits / max(1, len(lines))
