"""The public translator."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypedDict, Unpack

from denoisemt.base.errors import InputError
from denoisemt.translation.arrivals import Arrivals
from denoisemt.translation.batches import BATCH_SIZE
from denoisemt.translation.decoding import Leg, runners_for, translate_along
from denoisemt.translation.glossary import Terms, read_terms
from denoisemt.translation.model_folder import TrainedModel
from denoisemt.translation.pair_scores import score_pairs
from denoisemt.translation.pieces import warn_of, warn_of_lengths
from denoisemt.translation.searching import Hypothesis

# Lines are read this many batches ahead, and sorted by length.
WINDOW_BATCHES = 32
MOST_CANDIDATES = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alternative:
    text: str
    score: float


@dataclass(frozen=True)
class Translation:
    text: str
    score: float  # a log-probability per token, so 0 is surest
    alternatives: list[Alternative]  # the runners-up, the best first
    truncated: bool = False  # whether `text` reached the length limit, and may lack its end


class Options(TypedDict, total=False):
    via: str | None  # a pivot language to translate through
    batch_size: int  # 64 by default. With 1, no line is read ahead.
    glossary: str | Path | Terms | None  # a table of terms and their translations, or a mapping


class Translator:
    """`denoisemt.load` returns a translator. Its options are `via`, `batch_size` and `glossary`."""

    def __init__(self, trained: TrainedModel) -> None:
        self._trained = trained

    @property
    def languages(self) -> tuple[str, ...]:
        return self._trained.vocabulary.languages

    def translate(
        self, lines: Iterable[str], source: str, target: str, **options: Unpack[Options]
    ) -> list[str]:
        """Return one translation for each line, in order. A blank line stays blank."""
        return [*self.stream(lines, source, target, **options)]

    def stream(
        self, lines: Iterable[str], source: str, target: str, **options: Unpack[Options]
    ) -> Iterator[str]:
        """Translate lazily."""
        for best, *_ in self._answers(self._route(source, target, **options), lines, None):
            yield best.text

    def nbest(
        self, lines: Iterable[str], source: str, target: str, n: int = 1, **options: Unpack[Options]
    ) -> list[Translation]:
        """Return each line's translation with its score, and with up to `n` - 1 alternatives."""
        return [*self.stream_nbest(lines, source, target, n, **options)]

    def stream_nbest(
        self, lines: Iterable[str], source: str, target: str, n: int = 1, **options: Unpack[Options]
    ) -> Iterator[Translation]:
        if not 1 <= n <= MOST_CANDIDATES:
            raise InputError(f"nbest must be from 1 to {MOST_CANDIDATES}, not {n}")
        for best, *others in self._answers(self._route(source, target, **options), lines, n):
            alternatives = [Alternative(each.text, each.score) for each in others]
            yield Translation(best.text, best.score, alternatives, best.truncated)

    def score_pairs(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        source: str,
        target: str,
        *,
        batch_size: int = BATCH_SIZE,
    ) -> list[float]:
        """Return a number for each pair of lines. A higher one is likelier to be a translation."""
        _check_batch_size(batch_size)
        (runner,) = runners_for(self._trained, source, target, None, batch_size)
        left, right = [*_checked(sources, "sources")], [*_checked(targets, "targets")]
        if len(left) != len(right):
            raise InputError(f"there are {len(left):,} sources, but {len(right):,} targets")
        size, scores = batch_size * WINDOW_BATCHES, []
        for start in range(0, len(left), size):
            sides = left[start : start + size], right[start : start + size]
            scores += score_pairs(runner, *sides)
        return scores

    def steps(self, line: str, source: str, target: str, **options: Unpack[Options]) -> list[str]:
        """Return a diffusion model's drafts of one line, from pure noise to the translation."""
        (line,) = _checked([line], "input")
        shown = []
        for leg in self._route(source, target, **options):
            shown += leg.drafts(line)
            line = shown[-1]
        return shown

    def _route(
        self,
        source: str,
        target: str,
        via: str | None = None,
        batch_size: int = BATCH_SIZE,
        glossary: str | Path | Terms | None = None,
    ) -> list[Leg]:
        _check_batch_size(batch_size)
        languages = map(self._trained.vocabulary.resolve_language, (source, target))
        written = sorted({language for _, language in self._trained.config.directions})
        runners = runners_for(self._trained, source, target, via, batch_size)
        for language in (self.languages[each.leg[1]] for each in runners):
            if language not in written:
                raise InputError(
                    f"the model was never trained to write {language}, as its corpus is one_way; "
                    f"it writes {', '.join(written)}"
                )
        terms = {} if glossary is None else read_terms(glossary, *languages)
        # A term goes through the pivot language in its final form.
        tables = terms, {each: each for each in terms.values() if via}
        return [Leg(*each, as_document=True) for each in zip(runners, tables, strict=False)]

    def _answers(
        self, route: list[Leg], lines: Iterable[str], count: int | None
    ) -> Iterator[list[Hypothesis]]:
        """The warnings follow the last answer, so that there is one of each kind."""
        runner, first, long, cut = route[0].runner, 1, list[tuple[int, int]](), list[str]()
        limit, size = runner.max_length, runner.batch_size
        try:
            for window in _windows(lines, size * WINDOW_BATCHES if size > 1 else 1):
                # A line has no more tokens than bytes, but for the space that is put before it.
                large = {n: x for n, x in enumerate(window, first) if len(x.encode()) >= limit}
                lengths = map(len, runner.source_vocabulary.encode(large.values()) if large else ())
                long += [each for each in zip(large, lengths, strict=True) if each[1] > limit]
                answers = translate_along(route, window, count)
                cut += [f"line {n}" for n, own in enumerate(answers, first) if own[0].truncated]
                yield from answers
                first += len(window)
        finally:
            warn_of_lengths(long, limit, "input")
            warn_of("input: the translation was cut at the length limit", cut)
        if unclosed := route[0].document.unclosed:
            log.warning("input: %r is never closed, so all after it was copied", unclosed)


def _check_batch_size(batch_size: int) -> None:
    if batch_size < 1:
        raise InputError(f"the batch size must be at least 1, not {batch_size}")


def _windows(lines: Iterable[str], most: int) -> Iterator[list[str]]:
    if isinstance(lines, Arrivals):
        return lines.windows(most)
    remaining = _checked(lines, "input")
    return iter(lambda: [*islice(remaining, most)], [])


def _checked(lines: Iterable[str], name: str) -> Iterator[str]:
    if isinstance(lines, str):
        raise InputError("expected a list of lines, not one string: write [text]")
    if not isinstance(lines, Iterable):
        raise InputError(f"{name}: expected a list of lines, not {lines!r}")
    for index, line in enumerate(lines):
        # Half of a surrogate pair is a string to Python, but no tokenizer accepts it.
        if not isinstance(line, str) or line.encode(errors="replace").decode() != line:
            raise InputError(f"{name}, line {index + 1} (index {index}): {line!r:.60} is not text")
        yield line
