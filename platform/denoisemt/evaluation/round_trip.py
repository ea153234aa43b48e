"""Judging a translator without references: there and back again, but not by copying."""

from collections.abc import Sequence
from typing import NamedTuple

from denoisemt.data.normalisation import normalise
from denoisemt.evaluation.metrics import normalised_bleu

# Names and cognates carry over, above all between close languages, but not this many.
COPIED_SHARE = 0.8


class RoundTrip(NamedTuple):
    bleu: float
    copy_rate: float  # the share of sentences whose translation is a copy, from 0 to 1


def score_round_trip(
    lines: Sequence[str], translations: Sequence[str], returned: Sequence[str], language: str = ""
) -> RoundTrip:
    """A sentence that was copied counts as one that never came back."""
    copies = [is_copy(*pair) for pair in zip(lines, translations, strict=True)]
    earned = ["" if copied else line for copied, line in zip(copies, returned, strict=True)]
    worded = sum(bool(_words(line)) for line in lines)
    return RoundTrip(
        normalised_bleu(earned, lines, language=language), sum(copies) / max(1, worded)
    )


def is_copy(line: str, translation: str) -> bool:
    """In any order: a shuffled copy comes back as easily as a straight one."""
    given, written = set(_words(line)), _words(translation)
    return bool(written) and sum(word in given for word in written) >= COPIED_SHARE * len(written)


def _words(line: str) -> list[str]:
    """Numbers and punctuation are rightly copied."""
    return [word for word in normalise(line).split(" ") if any(map(str.isalpha, word))]
