"""Round-trip BLEU, which scores a translator without references."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from denoisemt.data.normalisation import normalise
from denoisemt.evaluation.metrics import normalised_bleu

# A translation is a copy if this fraction of its words is in the source. Names and cognates
# are rightly copied, but not so many.
COPIED_FRACTION = 0.8

# Given lines and their language, it returns a language model's loss on them, in nats per word.
CrossEntropy = Callable[[Sequence[str], str], float]


class RoundTrip(NamedTuple):
    bleu: float
    copy_rate: float  # the fraction of sentences whose translation is a copy, from 0 to 1


def score_round_trip(
    lines: Sequence[str], translations: Sequence[str], returned: Sequence[str], language: str = ""
) -> RoundTrip:
    """Score `returned` against `lines`. A sentence that was copied counts as an empty output."""
    copies = [is_copy(*pair) for pair in zip(lines, translations, strict=True)]
    credited = ["" if copied else line for copied, line in zip(copies, returned, strict=True)]
    with_words = sum(bool(_words(line)) for line in lines)
    return RoundTrip(
        normalised_bleu(credited, lines, language=language), sum(copies) / max(1, with_words)
    )


def fluency(
    translations: Sequence[str], real: Sequence[str], language: str, cross_entropy: CrossEntropy
) -> float:
    """Return real text's perplexity divided by the translations', and at most 1.

    A round trip is best if it goes word by word, in the source's order. Such a translation is not
    fluent, so this score discounts it (after Artetxe et al. 2019).
    """
    return math.exp(min(0, cross_entropy(real, language) - cross_entropy(translations, language)))


def is_copy(line: str, translation: str) -> bool:
    """Word order is ignored, because a shuffled copy is as easy to translate back."""
    given, written = set(_words(line)), _words(translation)
    return bool(written) and sum(word in given for word in written) >= COPIED_FRACTION * len(
        written
    )


def _words(line: str) -> list[str]:
    """Leave out numbers and punctuation, which a correct translation copies."""
    return [word for word in normalise(line).split(" ") if any(map(str.isalpha, word))]
