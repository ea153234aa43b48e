"""The public translator."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from denoisemt.base.errors import InputError
from denoisemt.translation.arrivals import Arrivals
from denoisemt.translation.batches import BATCH_SIZE
from denoisemt.translation.decoding import Route, translation_legs
from denoisemt.translation.glossary import Terms, read_terms
from denoisemt.translation.model_folder import TrainedModel
from denoisemt.translation.pair_scores import score_pairs
from denoisemt.translation.pieces import warn_of, warn_of_long_lines
from denoisemt.translation.searching import Hypothesis

# Lines are read this many batches ahead, and sorted by length.
WINDOW_BATCHES = 32
MOST_CANDIDATES = 100

GlossarySource = str | Path | Terms | None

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


class Translator:
    """`denoisemt.load` returns a translator.

    `via` names a pivot language to translate through. `glossary` is a table of terms and their
    translations, or a mapping.
    """

    def __init__(self, trained: TrainedModel) -> None:
        self._trained = trained

    @property
    def languages(self) -> tuple[str, ...]:
        return self._trained.vocabulary.languages

    def translate(
        self,
        lines: Iterable[str],
        source: str,
        target: str,
        *,
        via: str | None = None,
        batch_size: int = BATCH_SIZE,
        glossary: GlossarySource = None,
    ) -> list[str]:
        """Return one translation for each line, in order. A blank line stays blank."""
        return [
            *self.stream(lines, source, target, via=via, batch_size=batch_size, glossary=glossary)
        ]

    def stream(
        self,
        lines: Iterable[str],
        source: str,
        target: str,
        *,
        via: str | None = None,
        batch_size: int = BATCH_SIZE,
        glossary: GlossarySource = None,
    ) -> Iterator[str]:
        """Translate lazily. With a batch size of 1, no line is read ahead."""
        route = self._route(source, target, via, batch_size, glossary)
        for best, *_ in self._answers(route, lines, batch_size, None):
            yield best.text

    def nbest(
        self,
        lines: Iterable[str],
        source: str,
        target: str,
        n: int = 1,
        *,
        via: str | None = None,
        batch_size: int = BATCH_SIZE,
        glossary: GlossarySource = None,
    ) -> list[Translation]:
        """Return each line's translation with its score, and with up to `n` - 1 alternatives."""
        lazily = self.stream_nbest(
            lines, source, target, n, via=via, batch_size=batch_size, glossary=glossary
        )
        return [*lazily]

    def stream_nbest(
        self,
        lines: Iterable[str],
        source: str,
        target: str,
        n: int = 1,
        *,
        via: str | None = None,
        batch_size: int = BATCH_SIZE,
        glossary: GlossarySource = None,
    ) -> Iterator[Translation]:
        if not 1 <= n <= MOST_CANDIDATES:
            raise InputError(f"nbest must be from 1 to {MOST_CANDIDATES}, not {n}")
        route = self._route(source, target, via, batch_size, glossary)
        for best, *others in self._answers(route, lines, batch_size, n):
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
        (leg,) = translation_legs(self._trained, source, target, None)
        left, right = [*_checked(sources, "sources")], [*_checked(targets, "targets")]
        if len(left) != len(right):
            raise InputError(f"there are {len(left):,} sources, but {len(right):,} targets")
        size, scores = batch_size * WINDOW_BATCHES, []
        for start in range(0, len(left), size):
            sides = left[start : start + size], right[start : start + size]
            scores += score_pairs(self._trained, *sides, leg, batch_size)
        return scores

    def steps(
        self,
        line: str,
        source: str,
        target: str,
        *,
        via: str | None = None,
        glossary: GlossarySource = None,
    ) -> list[str]:
        """Return a diffusion model's drafts of one line, from pure noise to the translation."""
        (line,) = _checked([line], "input")
        return self._route(source, target, via, BATCH_SIZE, glossary).drafts(line)

    def _route(
        self, source: str, target: str, via: str | None, batch_size: int, glossary: GlossarySource
    ) -> Route:
        _check_batch_size(batch_size)
        languages = map(self._trained.vocabulary.resolve_language, (source, target))
        written = sorted({language for _, language in self._trained.config.directions})
        for _, index in translation_legs(self._trained, source, target, via):
            if self.languages[index] not in written:
                raise InputError(
                    f"the model was never trained to write {self.languages[index]}, as its corpus "
                    f"is one_way; it writes {', '.join(written)}"
                )
        terms = None if glossary is None else read_terms(glossary, *languages)
        return Route(self._trained, source, target, via, batch_size, terms, as_document=True)

    def _answers(
        self, route: Route, lines: Iterable[str], batch_size: int, count: int | None
    ) -> Iterator[list[Hypothesis]]:
        trained, number = self._trained, 1
        for window in _windows(lines, batch_size * WINDOW_BATCHES if batch_size > 1 else 1):
            tokens = trained.vocabulary.encode(window)
            warn_of_long_lines(tokens, trained.model.settings.max_length, "input", number)
            answers = route.translate(window, count)
            cut = [f"line {n}" for n, (best, *_) in enumerate(answers, number) if best.truncated]
            warn_of("input: the translation was cut at the length limit", cut)
            yield from answers
            number += len(window)
        if route.unclosed:
            log.warning("input: %r is never closed, so all after it was copied", route.unclosed)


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
