"""Translating lines of text: splitting them into sentences, and joining the translations."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, islice, pairwise

from denoisemt.base.errors import InputError
from denoisemt.translation.batches import BATCH_SIZE, Runner
from denoisemt.translation.documents import Document
from denoisemt.translation.glossary import Glossary, Terms
from denoisemt.translation.model_folder import TrainedModel
from denoisemt.translation.pieces import split_sentences
from denoisemt.translation.protection import Marked, has_letters, readings, translate_sentences
from denoisemt.translation.searching import (
    Hypothesis,
    best_combinations,
    drafts,
    joined,
    side_by_side,
)
from denoisemt.translation.spans import BREAK, MARKER, mark_spans

MOST_CHARACTERS = 2000  # in a sentence

Part = Marked | str  # a sentence to translate, or text to copy


class Leg:
    """It translates lines in one direction. A route through a pivot language has two legs.

    With `as_document`, a line continues those before it, so that it may lie in a block of code.
    """

    def __init__(self, runner: Runner, terms: Terms, *, as_document: bool = False) -> None:
        lower = runner.trained.conventions.casing(runner.leg[0]).lower
        self._glossary = Glossary(terms, runner.typography.normalise, lower) if terms else None
        self._new_document = partial(Document, runner.vocabulary.languages[runner.leg[0]])
        self.runner, self.document, self._as_document = runner, self._new_document(), as_document

    def translate(self, lines: Sequence[str], count: int | None) -> list[list[Hypothesis]]:
        parsed = [
            self._split(line, self.document if self._as_document else self._new_document())
            for line in lines
        ]
        sentences = {each for parts in parsed for each in _sentences(parts)}
        found = translate_sentences(self.runner, sentences, self._glossary, count)
        answers = []
        for parts in parsed:
            own = _sentences(parts)
            choices, weights = [found[each] for each in own], [len(each.text) for each in own]
            answers.append(best_combinations(choices, weights, count, partial(_assemble, parts)))
        return answers

    def drafts(self, line: str) -> list[str]:
        """Return a line's drafts. Until the last, they show spans as stand-ins."""
        parts = self._split(line, self._new_document())
        texts = [readings(self.runner, x, self._glossary)[0].text for x in _sentences(parts)]
        steps = side_by_side([drafts(self.runner, each) or [each] for each in texts])
        ((answer,),) = self.translate([line], None)
        return [*(_assemble(parts, each) for each in steps[:-1]), answer.text]

    def _split(self, line: str, document: Document) -> list[Part]:
        """The space around a line is kept where it may mean something, and is otherwise dropped."""
        parts: list[Part] = []
        for text, is_prose in document.split(line):
            parts += filter(None, self._split_prose(text) if is_prose else [text])
        if document.is_plain and _sentences(parts):
            filled = [n for n, x in enumerate(parts) if isinstance(x, Marked) or x.strip()]
            return parts[filled[0] : filled[-1] + 1]
        return parts if line.strip() or document.unclosed else []

    def _split_prose(self, line: str) -> Iterator[Part]:
        """A block's tag ends a sentence. It is copied, with the space around it."""
        marked, found = mark_spans(line, entities=not self.runner.typography.has_entities)
        spans = iter(found)
        # Placing spans takes quadratic time, so text without any sentence end is cut as well.
        most = max(MOST_CHARACTERS, 16 * self.runner.max_length)
        for block in re.split(f"({BREAK})", marked):
            text = self.runner.typography.normalise(block)
            if not has_letters(text):
                yield MARKER.sub(lambda _: next(spans), block)
                continue
            yield block.removesuffix(block.lstrip())
            for sentence in split_sentences(text):
                for cut in re.findall(rf"\S.{{0,{most}}}(?= |$)|\S.{{{most}}}", sentence):
                    yield Marked(cut.strip(), tuple(islice(spans, len(MARKER.findall(cut)))))
            yield block.removeprefix(block.rstrip())


def runners_for(
    trained: TrainedModel, source: str, target: str, via: str | None, batch_size: int
) -> list[Runner]:
    """Return a runner for each leg of a route."""
    named = (source, target) if via is None else (source, via, target)
    stops = [*map(trained.vocabulary.language_index, named)]
    if stops[0] == stops[-1]:
        raise InputError(f"the source and target languages are both {source}")
    if len(set(stops)) < len(stops):
        raise InputError(f"via must be a third language, not {via}")
    return [Runner(trained, leg, batch_size) for leg in pairwise(stops)]


def translate_along(
    route: Sequence[Leg], lines: Sequence[str], count: int | None
) -> list[list[Hypothesis]]:
    """Return up to `count` scored translations of each line. With None, one that is not."""
    if len(route) == 1:
        return route[0].translate(lines, count)
    pivots = [best for best, *_ in route[0].translate(lines, count and 1)]
    found = translate_along(route[1:], [each.text for each in pivots], count)
    return [
        [Hypothesis(text, score + pivot.score, cut or pivot.truncated) for text, score, cut in own]
        for own, pivot in zip(found, pivots, strict=True)
    ]


def translate_lines(
    trained: TrainedModel, lines: Sequence[str], source: str, target: str, via: str | None = None
) -> list[str]:
    """Translate lines that have nothing to do with each other, such as those of a test set."""
    route = [Leg(each, {}) for each in runners_for(trained, source, target, via, BATCH_SIZE)]
    return [best.text for best, *_ in translate_along(route, lines, None)]


def _sentences(parts: Sequence[Part]) -> list[Marked]:
    return [*dict.fromkeys(each for each in parts if isinstance(each, Marked))]


def _assemble(parts: Sequence[Part], translations: Sequence[str]) -> str:
    """`translations` has one for each distinct sentence among the parts."""
    texts: dict[Part, str] = dict(zip(_sentences(parts), translations, strict=True))
    runs = groupby(parts, texts.__contains__)
    return "".join(
        joined(map(texts.__getitem__, run)) if is_prose else "".join(map(str, run))
        for is_prose, run in runs
    )
