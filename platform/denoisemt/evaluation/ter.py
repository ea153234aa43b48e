"""sacreBLEU's TER, with the same values, in bearable time on very long lines."""

import logging
from typing import Any

from sacrebleu import TER
from sacrebleu.metrics import lib_ter

LONG_WORDS = 200
SLOW_WORDS = 1000

log = logging.getLogger(__name__)


class LongLineTer(TER):
    """For one reference.

    When a line's first round has too many candidate shifts, sacreBLEU measures each, then discards
    them all. That takes minutes at 5,000 words. Counting them first spares the measuring.
    """

    def _compute_segment_statistics(self, hypothesis: str, ref_kwargs: dict[str, Any]) -> Any:
        words, (reference,) = hypothesis.split(), ref_kwargs["ref_words"]
        if len(words) > LONG_WORDS and reference:
            unshifted = lib_ter.BeamEditDistance(reference)(words)
            *_, candidates = lib_ter._shift(words, reference, lambda _: unshifted, 0)
            if candidates >= lib_ter._MAX_SHIFT_CANDIDATES:
                return [unshifted[0], float(len(reference))]
            if candidates and len(words) > SLOW_WORDS:
                log.warning("TER of a line of %d words may take minutes", len(words))
        return super()._compute_segment_statistics(hypothesis, ref_kwargs)
