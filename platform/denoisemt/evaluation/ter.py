"""sacreBLEU's TER, with the same values, in bearable time on very long lines."""

import logging
from statistics import fmean
from typing import Any

from sacrebleu import TER
from sacrebleu.metrics import lib_ter

LONG_WORDS = 200
SLOW_WORDS = 1000

log = logging.getLogger(__name__)


class LongLineTer(TER):
    """Counts a line's candidate shifts first.

    When the first round has too many, sacreBLEU measures each, then discards them all. That takes
    minutes at 5,000 words.
    """

    def _compute_segment_statistics(self, hypothesis: str, ref_kwargs: dict[str, Any]) -> Any:
        references = ref_kwargs["ref_words"]
        edits = min(self._edits(hypothesis.split(), reference) for reference in references)
        return [edits, fmean(map(len, references))]

    def _edits(self, words: list[str], reference: list[str]) -> int:
        if len(words) > LONG_WORDS and reference:
            unshifted = lib_ter.BeamEditDistance(reference)(words)
            *_, candidates = lib_ter._shift(words, reference, lambda _: unshifted, 0)
            if candidates >= lib_ter._MAX_SHIFT_CANDIDATES:
                return int(unshifted[0])
            if candidates and len(words) > SLOW_WORDS:
                log.warning("TER of a line of %d words may take minutes", len(words))
        return int(lib_ter.translation_edit_rate(words, reference)[0])
