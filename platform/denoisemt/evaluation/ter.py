"""sacreBLEU's TER with the same values, but faster on long lines.

sacreBLEU measures the edit distance of each candidate shift in pure Python, and has no public way
to replace that. This is the only file that uses its private names; test_scores.py checks them.
"""

import logging
import math
from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any

import numpy
from sacrebleu import TER
from sacrebleu.metrics import lib_ter

FAST_WORDS = 20  # up to this length, sacreBLEU's own code is as fast
SLOW_WORDS = 300
UNREACHABLE = 1 << 30

log = logging.getLogger(__name__)


class FastTer(TER):
    def _compute_segment_statistics(self, hypothesis: str, ref_kwargs: dict[str, Any]) -> Any:
        references = ref_kwargs["ref_words"]
        edits = min(_count_edits(hypothesis.split(), reference) for reference in references)
        return [edits, fmean(map(len, references))]


def warn_of_slow_lines(*sides: Sequence[str]) -> None:
    """Name the lines whose TER may take seconds or more. `sides` are aligned."""
    lengths = [max(len(line.split()) for line in lines) for lines in zip(*sides, strict=True)]
    slow = [f"line {n} ({words} words)" for n, words in enumerate(lengths, 1) if words > SLOW_WORDS]
    if slow:
        more = f" and {len(slow) - 3} more" if len(slow) > 3 else ""
        log.warning("TER may be slow on %s%s; it is made for sentences", ", ".join(slow[:3]), more)


def _count_edits(words: list[str], reference: list[str]) -> int:
    if len(words) <= FAST_WORDS or not reference:
        return int(lib_ter.translation_edit_rate(words, reference)[0])
    shifts = checked = 0
    while True:
        # A dry run collects this round's candidates, so that they can be measured together.
        current, asked = lib_ter.BeamEditDistance(reference)(words), list[list[str]]()
        *_, total = lib_ter._shift(words, reference, partial(_record, asked, current), checked)
        # sacreBLEU discards the round in which it reaches its limit.
        if total == checked or total >= lib_ter._MAX_SHIFT_CANDIDATES:
            return shifts + int(current[0])
        answers = iter([current, *((each, "") for each in _edit_distances(asked[1:], reference))])
        gain, words, checked = lib_ter._shift(words, reference, partial(next, answers), checked)
        if gain <= 0:
            return shifts + int(current[0])
        shifts += 1


def _record(asked: list[list[str]], answer: Any, words: list[str]) -> Any:
    asked.append(words)
    return answer


def _edit_distances(candidates: list[list[str]], reference: list[str]) -> list[int]:
    """Return the edit distance of each candidate, within sacreBLEU's band around the diagonal."""
    ids = {word: number for number, word in enumerate(reference)}
    words = numpy.array([[ids.get(word, -1) for word in each] for each in candidates]).T
    wanted = numpy.array([-2, *map(ids.get, reference)])[:, None]
    columns = numpy.arange(len(wanted), dtype=numpy.int32)[:, None]
    ratio, beam = len(reference) / len(words), lib_ter._BEAM_WIDTH
    width = math.ceil(ratio / 2 + beam) if ratio / 2 > beam else beam
    # costs[j + 1, c] turns the words so far of candidate c into the first j reference words.
    costs = numpy.full((len(wanted) + 1, len(candidates)), UNREACHABLE, numpy.int32)
    costs[1:], low, high = columns, 0, len(wanted)
    for row, word in enumerate(words, 1):
        previous, centre = slice(low + 1, high + 1), math.floor(row * ratio)
        low = max(0, centre - width)
        high = min(len(wanted), centre + width) if row < len(words) else len(wanted)
        substituted = costs[low:high] + (wanted[low:high] != word)
        band = numpy.minimum(substituted, costs[low + 1 : high + 1] + 1) - columns[low:high]
        costs[previous] = UNREACHABLE
        # A running minimum adds the insertions.
        costs[low + 1 : high + 1] = numpy.minimum.accumulate(band) + columns[low:high]
    return list(map(int, costs[-1]))
